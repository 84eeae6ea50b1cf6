// Spares an instance when Java hands it a pointer of a predecessor, as closing an object from before a crash does.
//
// Nothing is mapped where the predecessors were, so the first use of such a pointer faults, and has damaged nothing. If
// the call holds no lock that others would wait for, only that call is given up.
#pragma once

#include <setjmp.h>
#include <stdint.h>
#include <ucontext.h>

// One for each call in progress.
struct recovery_point {
  jmp_buf target;
  struct recovery_point* outer;
  int locks_held;
  volatile uint64_t address;
};

void enter_recovery(struct recovery_point* recovery);
void leave_recovery(const struct recovery_point* recovery);

// From the handler of SIGSEGV. Either returns, or jumps to the innermost recovery point.
void abandon_call_if_stale(uint64_t address, ucontext_t* context);
