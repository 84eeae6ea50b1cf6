// A guest's registers while it is not running, and all else that translated_gates.S and translated code read.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>

namespace cheri_jni::translator {

constexpr std::uint64_t kNarrowSize = std::uint64_t{1} << 32;
constexpr std::uint64_t kAddressLimit = std::uint64_t{1} << 47;
constexpr std::uint64_t kGuardSize = 64 << 10;

// In the processor's order.
enum Register : std::uint8_t {
  kRax,
  kRcx,
  kRdx,
  kRbx,
  kRsp,
  kRbp,
  kRsi,
  kRdi,
  kR8,
  kR9,
  kR10,
  kR11,
  kR12,
  kR13,
  kR14,
  kR15
};

struct Registers {
  std::array<std::uint64_t, 16> general;
  std::uint64_t rip;
  std::uint64_t flags;  // Only the arithmetic flags and the direction are ever loaded.

  std::uint64_t& operator[](Register name) { return general[name]; }
  std::uint64_t operator[](Register name) const { return general[name]; }
};

using VectorHalves = std::array<std::array<std::uint64_t, 2>, 16>;

struct alignas(16) Vectors {
  VectorHalves low;
  VectorHalves high;
};

// What fxsave writes.
struct alignas(16) FxsaveImage {
  std::uint16_t control = 0x37f;
  std::uint16_t status = 0;
  std::uint16_t tags = 0;
  std::uint16_t last_opcode = 0;
  std::uint64_t last_instruction = 0;
  std::uint64_t last_operand = 0;
  std::uint32_t mxcsr = 0x1f80;
  std::uint32_t mxcsr_mask = 0xffff;
  std::array<std::array<std::uint64_t, 2>, 8> x87{};
  VectorHalves low{};
  std::array<std::uint64_t, 12> unused{};
};

// What xsave writes of x87, SSE and AVX. A default one is the state in which a thread starts.
struct XsaveImage {
  FxsaveImage legacy;
  std::uint64_t parts = 7;  // A part whose bit is clear is in its initial state.
  std::array<std::uint64_t, 7> unused{};
  VectorHalves high{};
};

// Why translated code has stopped.
enum class Exit : std::uint8_t {
  kLookUp,       // No exit, unless the table has no entry.
  kLookUpAgain,  // The same with rcx at home, as it is for kMiss.
  kMiss,         // The table of indirect branches needs an entry.
  kResume,       // The code needs translating, or the thread attention.
  kSystemCall,
  kHostCall,
  kEmulate,      // An instruction that is not translated.
  kChangedCode,  // The guest has rewritten it.
  kNeedsX87,
  kFault,
};

// What the gates are to do after an exit. Any greater value is translated code to go to.
enum Next : std::uintptr_t { kGiveFalse, kGiveTrue, kLookUpWithClearVectors, kLookUpWithVectors };

constexpr std::uint64_t kLoadedFlags = 0xcd5;

// Translated code calls and returns on a stack of its own, which holds only addresses in translated code. Before a call
// it reads kProbeDistance bytes further down, which faults if that stack is full. Signal handlers run in between.
//
//   | inaccessible | zeros, kCallStackSize | for signal handlers, kSignalRoom | kCallStackSize |
constexpr std::int32_t kCallStackSize = 64 << 10;
constexpr std::int32_t kSignalRoom = 256 << 10;
constexpr std::int32_t kProbeDistance = kCallStackSize + kSignalRoom + 2048;  // Loads that are 4 KiB from a store wait.

class CodeCache;

// Only fs_base and gs_base are for users of machine.h.
struct ThreadState {
  enum Attention : std::uint32_t { kInterrupted = 1, kCodeForgotten = 2 };

  std::uint64_t fs_base = 0;
  std::uint64_t gs_base = 0;
  std::uint64_t base = 0;
  std::uint64_t mask = 0;
  std::uintptr_t table = 0;  // Its address over 8.
  std::uint64_t return_address = 0;
  std::uintptr_t call_stack = 0;
  std::uintptr_t empty_call_stack = 0;
  std::atomic<std::uint32_t> attention = 0;  // While this is not zero, the gates enter no translated code.
  std::atomic<bool> is_in_guest = false;
  bool uses_gs = true;
  bool wants_x87 = false;
  bool has_id_flag = false;  // Programs flip it to see whether there is cpuid.
  pid_t kernel_id = 0;
  CodeCache* cache = nullptr;

  struct {
    int signal;
    int code;
    std::uint64_t address;
    bool was_write;
  } fault{};

  FxsaveImage floating;  // x87 and MXCSR.
};

struct RunState {
  explicit RunState(ThreadState& state) : thread_state(&state) {}
  Registers registers;
  Vectors vectors;
  ThreadState* thread_state;
  bool has_left = false;  // Set at each exit.

  // For a caller that exceptions must not reach. One from a handler is then put here, and the Run gives false.
  std::exception_ptr* escaped = nullptr;
};

// Thread-local words that translated code reaches through fs. The gates set them at each entry.
//
// Wherever translated code may be entered or left, the guest's rsp is in r11, its r10 and r11 are in their homes, and
// its other registers are in their own places. The host's r10 is free, and on leaving says where the guest goes on.
struct Slots {
  std::array<std::uint64_t, 16> homes;  // For guest registers that are not in a register.

  // Translated code may only read these,
  std::uint64_t fs_base;
  std::uint64_t gs_base;
  std::uint64_t base;
  std::uint64_t mask;

  // may only branch through these,
  std::uintptr_t table;
  std::uintptr_t x87_gate;

  // and cannot reach these.
  ThreadState* thread;  // Null unless it is in the guest or the gates.
  RunState* run;
  std::uintptr_t host_stack;
  std::uint64_t host_gs;  // Zero if nobody needs it back.
  std::uint64_t last_base;
  std::uint32_t host_mxcsr;
  std::uint16_t host_x87_control;
};

}  // namespace cheri_jni::translator
