// The C++ side of gates.S. A gate is a piece of assembly through which a thread enters or leaves capability sandbox
// code.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "libcheri-jni/abi/arguments.h"
#include "libcheri-jni/abi/thread_block.h"
#include "libcheri-jni/arch/x86_64/registers.h"

namespace cheri_jni::arch {

// Set above a function's address if it has parameters other than in the integer registers.
inline constexpr unsigned kGeneralEntryBit = 63;

// The part of a call that the gates use. A scanner reads it from another thread.
struct Gate {
  std::atomic<std::uint32_t>* stop_flags;          // The instance's. No gate lets a thread in unless they are zero.
  std::atomic<std::uintptr_t> entry_stack = 0;     // Sandbox frames lie below this.
  std::atomic<std::uintptr_t> exit_stack = 0;      // And above this, with their registers, while they are stopped.
  std::atomic<std::uintptr_t> data_stack_top = 0;  // As of the last stop.
  std::atomic<std::uint64_t> in_flight = 0;        // A result on its way in or out.
  bool needs_host_to_end = false;                  // A host call has left something for the call's end.
};

// What the host and trap gates push, and the sandbox's call before them.
struct ExitFrame {
  [[nodiscard]] Registers caller() const {
    return {return_address - 1, reinterpret_cast<std::uintptr_t>(this + 1), frame_pointer};
  }

  std::uint64_t padding;
  std::uint64_t operation;  // Or an abi::Trap, in the low half.
  std::array<std::uint64_t, 5> arguments;
  std::uint64_t preserved[5];  // rbx and r12 to r15, for the scanner.
  std::uint64_t frame_pointer;
  std::uint64_t return_address;
};

struct CopyResult {
  std::uint64_t value;
  bool completed;
};

extern "C" {

// Runs `function`. If its frames are abandoned, the instance has ended and the result means nothing.
abi::Result cheri_jni_enter(Gate* gate, std::uint64_t function, const abi::Arguments* arguments);

// For abi::ThreadBlock.
std::uint64_t cheri_jni_host_gate(std::uint64_t, std::uint64_t, std::uint64_t, std::uint64_t, std::uint64_t,
                                  std::uint64_t);
void cheri_jni_trap_gate(abi::Trap, std::uint64_t, std::uint64_t, std::uint64_t);

// Calls one of abi::ThreadBlock's routines so that a SIGBUS can abandon it.
CopyResult cheri_jni_guarded_copy(std::uint64_t first, std::uint64_t second, std::uint64_t third,
                                  std::uint64_t routine);

// Where signal handlers resume a thread: not functions.
void cheri_jni_interrupted_gate();
void cheri_jni_failed_copy_gate();

extern const char cheri_jni_gates_start[];
extern const char cheri_jni_gates_end[];

// The runtime defines these, and the gates call them in host state. Each says whether the sandbox may go on.
bool cheri_jni_on_host_call(Gate* gate, const ExitFrame* frame) noexcept;
bool cheri_jni_on_trap(Gate* gate, const ExitFrame* frame) noexcept;
bool cheri_jni_on_stop_flags(Gate* gate, const ExitFrame* frame) noexcept;  // No frame on entry.
bool cheri_jni_on_interrupt(Gate* gate) noexcept;
}

inline bool is_in_gates(std::uintptr_t instruction) {
  return instruction >= reinterpret_cast<std::uintptr_t>(cheri_jni_gates_start) &&
         instruction < reinterpret_cast<std::uintptr_t>(cheri_jni_gates_end);
}

}  // namespace cheri_jni::arch
