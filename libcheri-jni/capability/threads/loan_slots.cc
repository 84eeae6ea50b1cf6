#include "libcheri-jni/capability/threads/loan_slots.h"

#include <atomic>
#include <cstdint>

#include "libcheri-jni/capability/memory/slots.h"

namespace cheri_jni::capability {
namespace {

// Without the last slot, whose pointers look like small negative numbers.
constexpr std::uint32_t kLoanSlotCount = abi::kSlotsPerTable - abi::kFirstLoanSlot - 1;

std::array<std::atomic<bool>, kLoanSlotCount> loan_slot_is_taken;
std::atomic<std::uint32_t> loan_slots_taken;
std::atomic<std::uint64_t> loan_slot_cursor;

}  // namespace

[[gnu::noinline]] std::optional<Word> LoanSlots::take_new() {
  // Half stay free, so that the search is short.
  if (loan_slots_taken++ >= kLoanSlotCount / 2) {
    --loan_slots_taken;
    return std::nullopt;
  }
  while (true) {
    const auto index = static_cast<std::uint32_t>(loan_slot_cursor++ % kLoanSlotCount);
    if (!loan_slot_is_taken[index].exchange(true)) {
      return abi::make_pointer(abi::kSlotsPerTable + abi::kFirstLoanSlot + index, abi::kFirstGeneration);
    }
  }
}

[[gnu::noinline]] void LoanSlots::abandon(Word pointer) noexcept {
  const std::uint32_t index = index_of(pointer) - abi::kFirstLoanSlot;
  if (index < kLoanSlotCount && loan_slot_is_taken[index].exchange(false)) {
    --loan_slots_taken;
  }
}

}  // namespace cheri_jni::capability
