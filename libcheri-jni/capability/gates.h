// What gates.S shares with C++. The offsets are checked where the structures are defined.
#pragma once

// From GS: an abi::ThreadBlock, then the runtime's part of Thread.
#define CHERI_JNI_THREAD_DATA_STACK_TOP 40
#define CHERI_JNI_THREAD_SCRATCH 64
#define CHERI_JNI_THREAD_PRESENCE 256
#define CHERI_JNI_THREAD_DEPARTURES 264
#define CHERI_JNI_THREAD_GATE 272
#define CHERI_JNI_THREAD_COPY_STACK 280
#define CHERI_JNI_THREAD_IS_AWAITED 288
#define CHERI_JNI_THREAD_OUTERMOST_OWNER 296

// In a Gate.
#define CHERI_JNI_GATE_ATTENTION 0
#define CHERI_JNI_GATE_ENTRY_STACK 8
#define CHERI_JNI_GATE_EXIT_STACK 16
#define CHERI_JNI_GATE_DATA_STACK_TOP 24
#define CHERI_JNI_GATE_IN_FLIGHT 32

// In abi::Arguments.
#define CHERI_JNI_ARGUMENTS_FLOATS 48
#define CHERI_JNI_ARGUMENTS_STACK 112
#define CHERI_JNI_ARGUMENTS_STACK_WORDS 120

// Set in an EntryPoint, above the function's address, if it has parameters other than in the integer registers.
#define CHERI_JNI_ENTRY_IS_GENERAL_BIT 63

#ifndef __ASSEMBLER__

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "libcheri-jni/abi/arguments.h"
#include "libcheri-jni/abi/thread_block.h"
#include "libcheri-jni/guest.h"

namespace cheri_jni::capability {

// One word per instance that says why threads may not run in it. Its address also stands for the instance.
using Attention = std::atomic<std::uint32_t>;
inline constexpr std::uint32_t kEnded = 1;
inline constexpr std::uint32_t kScanning = 2;

// The part of a call that the gates use. A scanner reads it from another thread.
struct Gate {
  Attention* attention;
  std::atomic<std::uintptr_t> entry_stack = 0;     // Sandbox frames lie below this.
  std::atomic<std::uintptr_t> exit_stack = 0;      // And above this, with their registers, while they are stopped.
  std::atomic<std::uintptr_t> data_stack_top = 0;  // As of the last stop.
  std::atomic<Word> in_flight = 0;                 // A result on its way in or out.
};
static_assert(offsetof(Gate, attention) == CHERI_JNI_GATE_ATTENTION);
static_assert(offsetof(Gate, entry_stack) == CHERI_JNI_GATE_ENTRY_STACK);
static_assert(offsetof(Gate, exit_stack) == CHERI_JNI_GATE_EXIT_STACK);
static_assert(offsetof(Gate, data_stack_top) == CHERI_JNI_GATE_DATA_STACK_TOP);
static_assert(offsetof(Gate, in_flight) == CHERI_JNI_GATE_IN_FLIGHT);
static_assert(offsetof(abi::ThreadBlock, data_stack_top) == CHERI_JNI_THREAD_DATA_STACK_TOP);
static_assert(offsetof(abi::ThreadBlock, scratch) == CHERI_JNI_THREAD_SCRATCH);
static_assert(sizeof(abi::ThreadBlock::scratch) == 32);
static_assert(offsetof(abi::Arguments, floats) == CHERI_JNI_ARGUMENTS_FLOATS);
static_assert(offsetof(abi::Arguments, stack) == CHERI_JNI_ARGUMENTS_STACK);
static_assert(offsetof(abi::Arguments, stack_words) == CHERI_JNI_ARGUMENTS_STACK_WORDS);

// What the host and trap gates push, and the sandbox's call before them.
struct ExitFrame {
  Word padding;
  Word operation;  // Or an abi::Trap, in the low half.
  HostArguments arguments;
  Word preserved[5];  // rbx and r12 to r15, for the scanner.
  Word frame_pointer;
  Word return_address;
};

struct CopyResult {
  Word value;
  bool completed;
};

extern "C" {

// Runs `function`. If its frames are abandoned, the instance has ended and the result means nothing.
abi::Result cheri_jni_enter(Gate* gate, Word function, const abi::Arguments* arguments);

// For abi::ThreadBlock.
std::uint64_t cheri_jni_host_gate(Word, Word, Word, Word, Word, Word);
void cheri_jni_trap_gate(abi::Trap, Word, Word, Word);

// Calls one of abi::ThreadBlock's routines so that a SIGBUS can abandon it.
CopyResult cheri_jni_guarded_copy(Word first, Word second, Word third, Word routine);

// Where signal handlers resume a thread: not functions.
void cheri_jni_interrupted_gate();
void cheri_jni_failed_copy_gate();
extern const char cheri_jni_gates_start[];
extern const char cheri_jni_gates_end[];

// The gates call these, in host state. Each says whether the sandbox may go on.
bool cheri_jni_on_host_call(Gate* gate, const ExitFrame* frame) noexcept;
bool cheri_jni_on_trap(Gate* gate, const ExitFrame* frame) noexcept;
bool cheri_jni_on_attention(Gate* gate, const ExitFrame* frame) noexcept;  // No frame on entry.
bool cheri_jni_on_interrupt(Gate* gate) noexcept;
}

}  // namespace cheri_jni::capability

#endif
