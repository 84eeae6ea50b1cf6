#include "libcheri-jni/capability/threads/loan_slots.h"

#include <atomic>
#include <cstdint>

namespace cheri_jni::capability {
namespace {

// Without the last slot, whose pointers in version 1 look like small negative numbers.
constexpr std::uint32_t kLoanSlotCount = abi::kFewestSlots - abi::kFirstLoanSlot - 1;

std::array<std::atomic<bool>, kLoanSlotCount> loan_slot_is_taken;
std::atomic<std::uint32_t> loan_slots_taken;
std::atomic<std::uint64_t> loan_slot_cursor;

}  // namespace

[[gnu::noinline]] std::optional<Word> LoanSlots::take_new(const abi::PointerFormat& format) {
  for (; count_ > 0; --count_) {
    abandon(format_, spare_[count_ - 1]);
  }
  format_ = format;
  // Half stay free, so that the search is short.
  if (loan_slots_taken++ >= kLoanSlotCount / 2) {
    --loan_slots_taken;
    return std::nullopt;
  }
  while (true) {
    if (cursor_ % kRun == 0) {
      cursor_ = loan_slot_cursor.fetch_add(kRun);
    }
    const auto index = static_cast<std::uint32_t>(cursor_ % kLoanSlotCount);
    const auto lap = static_cast<std::uint32_t>(cursor_++ / kLoanSlotCount % abi::kLaps);
    if (!loan_slot_is_taken[index].exchange(true)) {
      return format.make_pointer(format.slots_per_table() + abi::kFirstLoanSlot + index, lap * abi::kSteps);
    }
  }
}

[[gnu::noinline]] void LoanSlots::abandon(const abi::PointerFormat& format, Word pointer) noexcept {
  const std::uint32_t index = format.index_of(pointer) - abi::kFirstLoanSlot;
  if (index < kLoanSlotCount && loan_slot_is_taken[index].exchange(false)) {
    --loan_slots_taken;
  }
}

}  // namespace cheri_jni::capability
