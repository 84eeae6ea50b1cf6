// The ways from the guest to the host, and the places that the host knows by their addresses.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "libcheri-jni/abi/translated.h"

// For the operations of abi/translated.h.
long host_call(enum cheri_jni_runtime_operation operation, uint64_t first, uint64_t second);

// A system call that the host serves itself. Gives the result or -errno.
long host_syscall(long number, const long arguments[6]);

// The same, but gives -EINTR at once if `*is_interrupted`. A thread that is interrupted between `interruptible_begin`
// and `interruptible_end` has looked at the flag too early, and must go on at `interruptible_failure`.
long interruptible_syscall(long number, const long arguments[6], const volatile bool* is_interrupted);

extern const char untrapped_begin[], untrapped_end[];
extern const char interruptible_begin[], interruptible_end[], interruptible_failure[];
extern const char signal_return[], call_return[];

// Moves the stack pointer to `frame`, and enters `function` as if that had been called from there.
__attribute__((noreturn)) void enter_on_frame(struct cheri_jni_signal_frame* frame, void* handler, uint64_t mask,
                                              void (*function)(struct cheri_jni_signal_frame*, void*, uint64_t));

static inline void set_instruction_pointer(ucontext_t* context, const void* address) {
  context->uc_mcontext.gregs[REG_RIP] = (greg_t)address;
}

// For a thread that has just returned from a system call: has it make the call again.
static inline void restart_syscall(ucontext_t* context, long number) {
  enum { INSTRUCTION_SIZE = 2 };
  context->uc_mcontext.gregs[REG_RIP] -= INSTRUCTION_SIZE;
  context->uc_mcontext.gregs[REG_RAX] = number;
}

// Where a signal's frame goes on this stack: below the red zone, and aligned as after a call.
static inline struct cheri_jni_signal_frame* frame_below(uint64_t stack) {
  return (struct cheri_jni_signal_frame*)(((stack - 128 - sizeof(struct cheri_jni_signal_frame)) & -UINT64_C(16)) - 8);
}
