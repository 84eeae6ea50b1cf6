// The registers of a thread that a signal has stopped, and the one that sandbox code finds its thread by.
#pragma once

#include <asm/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstdint>

#include "libcheri-jni/arch/x86_64/processor.h"

namespace cheri_jni::arch {

// What a stack trace starts from.
struct Registers {
  std::uintptr_t instruction;  // Any byte of the instruction that was running.
  std::uintptr_t stack;
  std::uintptr_t frame;
};

inline Registers registers_of(const ucontext_t& context) {
  const greg_t* saved = context.uc_mcontext.gregs;
  return {static_cast<std::uintptr_t>(saved[REG_RIP]), static_cast<std::uintptr_t>(saved[REG_RSP]),
          static_cast<std::uintptr_t>(saved[REG_RBP])};
}

// For a function that has not touched the stack.
inline Registers caller_of_leaf(const Registers& leaf) {
  return {peek(leaf.stack) - 1, leaf.stack + sizeof(std::uintptr_t), leaf.frame};
}

// When the handler returns, the thread goes on at `target`. Its stack is aligned for a call, below all that was in use.
inline void resume_at(ucontext_t& context, void (*target)()) {
  constexpr std::uintptr_t kRedZone = 128;
  greg_t* saved = context.uc_mcontext.gregs;
  saved[REG_RSP] = static_cast<greg_t>((saved[REG_RSP] - kRedZone) & ~std::uintptr_t{15});
  saved[REG_RIP] = reinterpret_cast<greg_t>(target);
}

// Neither the C library nor HotSpot uses GS on x86-64 Linux, so it is set once and never restored. Sets errno if false.
[[nodiscard]] inline bool set_thread_register(void* value) { return syscall(SYS_arch_prctl, ARCH_SET_GS, value) == 0; }

}  // namespace cheri_jni::arch
