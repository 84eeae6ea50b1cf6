// How a capability sandbox's pointers name memory. Compiled code depends on this: it is part of the .sandbox format.
#pragma once

#include <cstdint>

namespace cheri_jni::abi {

// A pointer is [slot:20][generation:12][offset:32]. It holds no real address.
inline constexpr unsigned kSlotShift = 44;
inline constexpr unsigned kGenerationShift = 32;
inline constexpr std::uint64_t kMaximumObjectSize = 0xFFFF'FFFF;

// Generations 0 and 4095 are never issued, so arithmetic within 4 GiB of an object never changes the slot.
inline constexpr std::uint32_t kFirstGeneration = 1;
inline constexpr std::uint32_t kLastGeneration = 4094;

// The slot's top bit picks the table: clear for the instance's, set for the calling thread's.
inline constexpr std::uint32_t kSlotsPerTable = 1U << 19;

// Instance table: slot 0 is null, globals follow in the file's order, then the host allocates. Slots from
// kFirstSealedSlot up stay zero, so function pointers and sealed handles cannot be dereferenced.
inline constexpr std::uint32_t kFirstGlobalSlot = 1;
inline constexpr std::uint32_t kFirstSealedSlot = 0x7E000;
inline constexpr unsigned kTagShift = 56;
inline constexpr std::uint64_t kFunctionTag = 0x7E;
inline constexpr std::uint64_t kHandleTag = 0x7F;  // Not a canonical address either, for process sandboxes.

// Thread table: compiled code stacks escaping locals below kFirstLoanSlot; the host lends in place from there up.
inline constexpr std::uint32_t kFirstLoanSlot = 0x40000;

// Each permission includes kLoad, and kStorePointer includes all: a check for the greater stands for the lesser.
enum class Permission : std::uint8_t { kLoad, kStore, kLoadPointer, kStorePointer };
inline constexpr unsigned kPermissionCount = 4;

// An access of `size` bytes at `pointer` is allowed if `offset = pointer - start` and `offset + size` lie within the
// permission's length; it then happens at `base + offset`. A wrong generation makes the offset 4 GiB or more.
// A slot whose lengths are all zero allows nothing.
struct Slot {
  std::uint64_t start;
  std::uint64_t base;
  std::uint32_t length[kPermissionCount];
};
static_assert(sizeof(Slot) == 32);

// An object starts here, so that its pointer has any alignment and yet is not zero when old C cuts it to an int.
inline constexpr std::uint64_t kFirstOffset = std::uint64_t{1} << 30;

constexpr std::uint64_t make_pointer(std::uint32_t slot, std::uint32_t generation) {
  return std::uint64_t{slot} << kSlotShift | std::uint64_t{generation} << kGenerationShift | kFirstOffset;
}
constexpr std::uint32_t slot_of(std::uint64_t pointer) { return static_cast<std::uint32_t>(pointer >> kSlotShift); }
constexpr std::uint32_t generation_of(std::uint64_t pointer) { return (pointer >> kGenerationShift) & 0xFFF; }

// Globals have the same pointer in every instance, so initial data needs no relocation.
constexpr std::uint64_t global_pointer(std::uint32_t index) {
  return make_pointer(kFirstGlobalSlot + index, kFirstGeneration);
}

}  // namespace cheri_jni::abi
