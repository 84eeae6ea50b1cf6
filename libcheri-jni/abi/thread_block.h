// What compiled code finds through the GS register. Part of the .sandbox format: fields are only ever appended.
//
// Threads. Any number of threads run in one instance, each on its own native stack with its own block. Compiled code
// may keep a slot's contents in registers until its next host call or its next write to the thread table, and must
// reload them after. It also reloads after an atomic or a fence that acquires, so that it sees what other threads
// allocated and freed. The host keeps whatever a thread may still have cached within that sandbox's own memory.
// It reads a slot's lengths before its base, so the host writes the base first, and the lengths last.
//
// Interruption. Compiled code never polls. The host may stop it with a signal at any instruction, the routines below
// included, and then either resume it or abandon its frames. It holds no host lock, changes neither MXCSR's control
// bits nor the x87 control word, and follows the System V calling convention.
#pragma once

#include <cstddef>
#include <cstdint>

#include "libcheri-jni/abi/pointer.h"

namespace cheri_jni::abi {

// Why compiled code gave up, and the three words that go with it.
enum class Trap : std::uint32_t {
  kAccess = 1,          // pointer, size, Permission
  kDirectAccess = 2,    // offset, size, length << 8 | Permission: on a local or global that needs no slot
  kIndirectCall = 3,    // pointer: not a function, or one of another signature
  kStackOverflow = 4,   // the native stack, the data stack or the slots for locals ran out
  kDivisionByZero = 5,  //
  kDivisionOverflow = 6,
  kUnreachable = 7,  // __builtin_trap, __builtin_unreachable or other undefined behaviour
  kBadJump = 8,      // longjmp to a frame that has ended or lies beyond Java, or a computed goto to no label
};

// A function may use this much native stack below `stack_limit`, counting leaves that it calls without a check.
// The host keeps more than this in hand for host calls and signal handlers.
inline constexpr std::size_t kStackRedZone = std::size_t{32} << 10;

struct ThreadBlock {
  // Constant during a call.
  const Slot* instance_table;
  Slot* thread_table;
  std::byte* data;  // This instance's copy of the writable globals, aligned to 64 bytes.
  std::uint64_t stack_limit;
  std::uint64_t data_stack_limit;

  // Compiled code changes these, and restores the two tops before it returns. Locals that escape, are large or have a
  // variable size live on the data stack, which grows down and is not zeroed by the host. An escaping local takes the
  // slot at `local_top`, and its lengths are cleared when it ends.
  std::uint64_t data_stack_top;
  std::uint64_t local_top;         // An index into `thread_table`, at most kFirstLoanSlot.
  std::uint64_t local_generation;  // A counter to draw generations from; the host seeds it.
  std::uint64_t scratch[4];        // The compiler's own. Zero on every entry, and kept across host calls.

  // `operation` is from operations.h. A call that faults does not return.
  std::uint64_t (*host_call)(std::uint64_t operation, std::uint64_t, std::uint64_t, std::uint64_t, std::uint64_t,
                             std::uint64_t);
  void (*trap)(Trap, std::uint64_t, std::uint64_t, std::uint64_t);  // Never returns.

  // The host's C routines, on real addresses that the caller has checked. These are not host calls.
  void* (*move_memory)(void*, const void*, std::size_t);
  void* (*set_memory)(void*, int, std::size_t);
  int (*compare_memory)(const void*, const void*, std::size_t);
  const void* (*find_byte)(const void*, int, std::size_t);

  // Constant during a call. Both tables can be read at any slot's offset that has only these bits.
  std::uint64_t slot_offset_mask;
};

}  // namespace cheri_jni::abi
