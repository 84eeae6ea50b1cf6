// Pointers for arrays that are lent in place.
#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "libcheri-jni/abi/pointer.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni::capability {

// One thread's supply. No two live loans in the process share a slot, and a pointer is issued again only after every
// generation of every other slot, so a stale pointer or another thread's faults rather than naming another array.
class LoanSlots {
 public:
  // Nothing if all slots are on loan.
  std::optional<Word> take() { return count_ > 0 ? spare_[--count_] : take_new(); }

  // Once for each pointer taken, from any thread's supply.
  void give_back(Word pointer) noexcept {
    if (count_ < spare_.size() && abi::generation_of(pointer) < abi::kLastGeneration) {
      spare_[count_++] = pointer + (Word{1} << abi::kGenerationShift);
    } else {
      abandon(pointer);
    }
  }

  // The same, for a thread that has no supply.
  static void abandon(Word pointer) noexcept;

 private:
  static std::optional<Word> take_new();

  std::array<Word, 16> spare_;
  std::size_t count_;
};

}  // namespace cheri_jni::capability
