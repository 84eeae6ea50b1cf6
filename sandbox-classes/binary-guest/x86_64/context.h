// What the context that a signal handler gets says about the interrupted code.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

// The kernel's struct sigaction.
struct kernel_action {
  union {
    void (*handler)(int);
    void (*informed_handler)(int, siginfo_t*, void*);
  };
  uint64_t flags;
  void (*restorer)(void);
  uint64_t mask;
};

static inline uint64_t saved(const ucontext_t* context, int name) { return (uint64_t)context->uc_mcontext.gregs[name]; }

static inline uint64_t instruction_pointer(const ucontext_t* context) { return saved(context, REG_RIP); }
static inline uint64_t stack_pointer(const ucontext_t* context) { return saved(context, REG_RSP); }

// For a page fault.
static inline bool fault_was_write(const ucontext_t* context) { return (saved(context, REG_ERR) & 2) != 0; }
static inline bool fault_was_fetch(const ucontext_t* context) { return (saved(context, REG_ERR) & 16) != 0; }

// For a thread at the first instruction of a function: makes it look as if that had returned.
static inline void step_out_of_call(ucontext_t* context) {
  greg_t* registers = context->uc_mcontext.gregs;
  registers[REG_RIP] = *(const greg_t*)registers[REG_RSP];
  registers[REG_RSP] += (greg_t)sizeof(greg_t);
}

// `index` is from 0 to 5.
static inline int syscall_register(int index) {
  static const int names[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
  return names[index];
}

static inline uint64_t syscall_argument(const ucontext_t* context, int index) {
  return saved(context, syscall_register(index));
}

static inline void set_syscall_argument(ucontext_t* context, int index, uint64_t value) {
  context->uc_mcontext.gregs[syscall_register(index)] = (greg_t)value;
}

// For a thread in a function that uses no stack.
static inline uint64_t return_address_of_leaf(const ucontext_t* context) {
  return *(const uint64_t*)stack_pointer(context);
}

static inline void set_syscall_result(ucontext_t* context, long result) {
  context->uc_mcontext.gregs[REG_RAX] = result;
}

// The result of the system call that the thread has just made, or 0 if it is elsewhere. The instruction leaves the
// address after it in rcx.
static inline long finished_syscall_result(const ucontext_t* context) {
  return saved(context, REG_RCX) == saved(context, REG_RIP) ? (long)saved(context, REG_RAX) : 0;
}

// The number of the system call that the kernel is about to restart, or -1. To do so it steps back onto the
// instruction.
static inline long restarting_syscall(const ucontext_t* context) {
  static const char instruction[] = {0x0F, 0x05};
  const bool is_restarting = saved(context, REG_RCX) == saved(context, REG_RIP) + sizeof instruction &&
                             memcmp((const void*)saved(context, REG_RIP), instruction, sizeof instruction) == 0;
  return is_restarting ? (long)saved(context, REG_RAX) : -1;
}

// Has that call give `result` instead.
static inline void cancel_restart(ucontext_t* context, long result) {
  context->uc_mcontext.gregs[REG_RIP] = context->uc_mcontext.gregs[REG_RCX];
  set_syscall_result(context, result);
}
