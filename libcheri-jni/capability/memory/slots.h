// Reading and writing a capability table's slots while sandbox threads may be using them.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "libcheri-jni/abi/pointer.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni::capability {

// A set of abi::Permission, each as 1 << its value.
using Permissions = unsigned;
constexpr Permissions only(abi::Permission permission) { return 1U << static_cast<unsigned>(permission); }
inline constexpr Permissions kAllPermissions = (1U << abi::kPermissionCount) - 1;
inline constexpr Permissions kConstantPermissions = only(abi::Permission::kLoad) | only(abi::Permission::kLoadPointer);
constexpr Permissions loan_permissions(bool writable) {
  return only(abi::Permission::kLoad) | (writable ? only(abi::Permission::kStore) : 0);
}

constexpr bool is_thread_pointer(Word pointer) { return pointer >> 63 != 0; }
constexpr bool is_sealed(Word pointer) {
  return pointer >> abi::kTagShift == abi::kFunctionTag || pointer >> abi::kTagShift == abi::kHandleTag;
}

// Whether `pointer` is plausibly `start` plus or minus an index, rather than a pointer of another generation. It
// takes in some generations that are over a hundred objects away, so it only decides what to say or to keep.
constexpr bool is_derived(Word pointer, Word start) {
  constexpr Word kMargin = Word{1} << 31;
  return start != 0 && pointer - start + kMargin <= abi::kMaximumObjectSize + 2 * kMargin;
}

// An object of up to this size, and as much again below it, stays clear of every other generation of its slot.
inline constexpr Word kLargestWithinLap = abi::kPointers.first_offset;

// A copy of a slot. Every length that it has lies within the one object at `base`.
struct Capability {
  Word start = 0;
  std::byte* base = nullptr;
  std::uint32_t length = 0;
  Permissions permissions = 0;

  // The address of `size` bytes at `pointer`, or null if they are out of bounds or lack `needed`.
  [[nodiscard]] std::byte* find(Word pointer, std::size_t size, Permissions needed) const {
    const Word offset = pointer - start;
    return (permissions & needed) == needed && offset <= length && size <= length - offset ? base + offset : nullptr;
  }
};

// Lengths are read before the base and written after it, and a base changes only once no thread can hold a length
// from before. So no reader pairs one object's length with another's base.
inline Capability read_slot(const abi::Slot& slot) {
  Capability capability;
  for (unsigned permission = 0; permission < abi::kPermissionCount; ++permission) {
    if (const std::uint32_t length = __atomic_load_n(&slot.length[permission], __ATOMIC_ACQUIRE); length != 0) {
      capability.length = std::max(capability.length, length);
      capability.permissions |= 1U << permission;
    }
  }
  capability.start = __atomic_load_n(&slot.start, __ATOMIC_RELAXED);
  capability.base = reinterpret_cast<std::byte*>(__atomic_load_n(&slot.base, __ATOMIC_RELAXED));
  return capability;
}

// Allows nothing if the table has no such slot.
inline Capability read_slot(std::span<const abi::Slot> table, std::uint32_t index) {
  return index < table.size() ? read_slot(table[index]) : Capability();
}

inline void set_lengths(abi::Slot& slot, std::uint32_t length, Permissions permissions) {
  for (unsigned permission = 0; permission < abi::kPermissionCount; ++permission) {
    __atomic_store_n(&slot.length[permission], (permissions >> permission & 1) != 0 ? length : 0, __ATOMIC_RELEASE);
  }
}

inline void write_slot(abi::Slot& slot, const Capability& capability) {
  __atomic_store_n(&slot.start, capability.start, __ATOMIC_RELAXED);
  __atomic_store_n(&slot.base, reinterpret_cast<Word>(capability.base), __ATOMIC_RELAXED);
  set_lengths(slot, capability.length, capability.permissions);
}

inline void revoke_slot(abi::Slot& slot) { set_lengths(slot, 0, 0); }

enum class Kind : std::uint8_t {
  kNothing,
  kGlobal,
  kLocal,
  kAllocation,   // From malloc.
  kThreadLocal,  // One thread's copy of a variable.
  kCopiedLoan,
  kFixedLoan,
  kInPlaceLoan,
  kNarrowed,
};

// The latest object to have had a slot, for fault messages and for <cheriintrin.h>.
struct Object {
  Kind kind = Kind::kNothing;
  bool is_live = false;
  std::uint8_t element_size = 0;  // Of a loan.
  std::uint32_t size = 0;
  Word start = 0;
  const char* name = nullptr;  // Of a global, or of a loan's elements.
};

}  // namespace cheri_jni::capability
