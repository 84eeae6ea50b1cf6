// Spares an instance when Java hands it a pointer of a predecessor, as closing an object from before a crash does.
//
// Nothing is mapped where the predecessors were, so the first use of such a pointer faults, and has damaged nothing. If
// the call holds no lock that others would wait for, only that call is given up.
#pragma once

#include <setjmp.h>
#include <stdint.h>
#include <ucontext.h>

// One for each call in progress.
struct escape {
  jmp_buf target;
  struct escape* outer;
  int locks_held;
  volatile uint64_t address;
};

void enter_escape(struct escape* escape);
void leave_escape(const struct escape* escape);

// From the handler of SIGSEGV. Either returns, or jumps to the innermost escape.
void abandon_call_if_stale(uint64_t address, ucontext_t* context);
