// How a capability sandbox's pointers name memory. Compiled code depends on this: it is part of the .sandbox format.
#pragma once

#include <cstdint>

namespace cheri_jni::abi {

// A pointer is [thread:1][index:24][step:7][lap:5][offset:27]. It holds no real address. Its top bit picks a table,
// clear for the instance's and set for the calling thread's, and its index picks a slot there.
//
// The step and the lap are its generation, which tells the slot's present object from its earlier ones. Each new object
// takes the next step, 4 GiB on from the last. After the last step comes the first of the next lap, which is 128 MiB on
// from the first of this one. An object's offsets may run on over later laps and into the next step.
inline constexpr unsigned kStepShift = 32;
inline constexpr std::uint64_t kMaximumObjectSize = 0xFFFF'FFFF;

// Steps 0 and 127 are never issued, so arithmetic within 4 GiB of an object never changes the slot.
inline constexpr std::uint32_t kSteps = 126;
inline constexpr std::uint32_t kLaps = 32;
inline constexpr std::uint32_t kGenerations = kSteps * kLaps;

// Instance table: slot 0 is null, globals are in the file's order, then the host allocates. Slots whose pointers
// would have one of these tags stay zero, so function pointers and sealed handles cannot be dereferenced.
inline constexpr unsigned kTagShift = 56;
inline constexpr std::uint64_t kFunctionTag = 0x7E;
inline constexpr std::uint64_t kHandleTag = 0x7F;  // Not a canonical address either, for process sandboxes.

// Thread table: compiled code stacks escaping locals below kFirstLoanSlot; the host lends in place from there up to
// kFewestSlots. No table is smaller than that.
inline constexpr std::uint32_t kFirstLoanSlot = 0x40000;
inline constexpr std::uint32_t kFewestSlots = 1U << 19;

// Where the fields are, which is all that differs between versions of the .sandbox format.
struct PointerFormat {
  unsigned slot_shift;
  unsigned lap_shift;

  // An object starts here, so that its pointer is well aligned and yet is not zero when old C cuts it to an int.
  std::uint64_t first_offset;

  // In version 2, the slots below it are left out so that no pointer equals a real address.
  std::uint32_t first_global_slot;

  // Slots are numbered through the instance's table, and then through the thread's.
  [[nodiscard]] constexpr std::uint32_t slots_per_table() const { return 1U << (63 - slot_shift); }
  [[nodiscard]] constexpr std::uint32_t first_sealed_slot() const { return slot_of(kFunctionTag << kTagShift); }
  [[nodiscard]] constexpr std::uint32_t slot_of(std::uint64_t pointer) const {
    return static_cast<std::uint32_t>(pointer >> slot_shift);
  }
  [[nodiscard]] constexpr std::uint32_t index_of(std::uint64_t pointer) const { return slot_of(pointer << 1 >> 1); }

  // Generations count from zero.
  [[nodiscard]] constexpr std::uint64_t make_pointer(std::uint32_t slot, std::uint32_t generation) const {
    return std::uint64_t{slot} << slot_shift | std::uint64_t{generation % kSteps + 1} << kStepShift |
           std::uint64_t{generation / kSteps} << lap_shift | first_offset;
  }

  // Globals have the same pointer in every instance, so initial data needs no relocation.
  [[nodiscard]] constexpr std::uint64_t global_pointer(std::uint32_t index) const {
    return make_pointer(first_global_slot + index, 0);
  }

  constexpr bool operator==(const PointerFormat&) const = default;
};

inline constexpr PointerFormat kPointers = {
    .slot_shift = 39, .lap_shift = 27, .first_offset = 1U << 26, .first_global_slot = 256};

// In files of version 1, a pointer is [thread:1][index:19][lap:5][step:7][offset:32].
inline constexpr PointerFormat kVersion1Pointers = {
    .slot_shift = 44, .lap_shift = 39, .first_offset = 1U << 30, .first_global_slot = 1};

constexpr std::uint32_t step_of(std::uint64_t pointer) { return (pointer >> kStepShift) & 0x7F; }

// Each permission includes kLoad, and kStorePointer includes all: a check for the greater stands for the lesser.
enum class Permission : std::uint8_t { kLoad, kStore, kLoadPointer, kStorePointer };
inline constexpr unsigned kPermissionCount = 4;

// An access of `size` bytes at `pointer` is allowed if `offset = pointer - start` and `offset + size` lie within the
// permission's length; it then happens at `base + offset`. A wrong generation makes the offset too large.
// A slot whose lengths are all zero allows nothing.
struct Slot {
  std::uint64_t start;
  std::uint64_t base;
  std::uint32_t length[kPermissionCount];
};
static_assert(sizeof(Slot) == 32);

}  // namespace cheri_jni::abi
