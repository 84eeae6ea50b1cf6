// Pointers for arrays that are lent in place.
#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "libcheri-jni/abi/pointer.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni::capability {

// One thread's supply. No two live loans in the process share a slot, and a pointer is issued again only after about
// every generation of every other slot, so a stale pointer or another thread's faults rather than naming another array.
class LoanSlots {
 public:
  // Nothing if all slots are on loan.
  std::optional<Word> take(const abi::PointerFormat& format) {
    return count_ > 0 && format.slot_shift == format_.slot_shift ? spare_[--count_] : take_new(format);
  }

  // Once for each pointer taken, from any thread's supply. An array may be large, so a slot goes back after one lap.
  void give_back(const abi::PointerFormat& format, Word pointer) noexcept {
    if (count_ < spare_.size() && abi::step_of(pointer) < abi::kSteps && format.slot_shift == format_.slot_shift) {
      spare_[count_++] = pointer + (Word{1} << abi::kStepShift);
    } else {
      abandon(format, pointer);
    }
  }

  // The same, for a thread that has no supply.
  static void abandon(const abi::PointerFormat& format, Word pointer) noexcept;

  // A thread takes this many slots in a row, so that it touches few pages of its table.
  static constexpr std::uint32_t kRun = 32;

 private:
  std::optional<Word> take_new(const abi::PointerFormat& format);

  abi::PointerFormat format_;  // Of the spare ones.
  std::array<Word, 16> spare_;
  std::size_t count_;
  std::uint64_t cursor_;
};

}  // namespace cheri_jni::capability
