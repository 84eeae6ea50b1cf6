// Copies of what is lent, each in a slot of its own in the sandbox's heap.
#pragma once

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "libcheri-jni/binary/loans/slot_pool.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/guest.h"

namespace cheri_jni::binary {

// The answer to CHERI_JNI_ACTIVATE.
struct ActivePages {
  Word address = 0;
  Word size = 0;  // Zero if there is no such shadow copy, or it may not be written.
  bool writable = false;
  cheri_jni_activation activation = CHERI_JNI_PROTECT_PAGES;
};

//   | unused | canary | bytes | canary | guard
//
// A write that runs off the end changes the canary, and faults at the guard before it can reach another loan. Reads of
// a few bytes too many are harmless on plain JNI, and are here too.
class Loan final : public ReusableMemory {
 public:
  // The bytes are not cleared. Throws Fault.
  Loan(std::shared_ptr<SlotPool> pool, const LoanTerms& terms, SlotUse use, const SlotMapper& map);
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan();

  [[nodiscard]] Word pointer() const { return slot_.address + offset(); }
  [[nodiscard]] SharedBytes bytes() const { return slot_.bytes.subspan(offset(), size_); }
  [[nodiscard]] const Slot& slot() const { return slot_; }
  [[nodiscard]] LoanTerms terms() const { return {size_, is_writable_, element_name_, element_size_}; }

  bool keep() override;
  void take_back() override;
  bool lend_again(const LoanTerms& terms, Word& pointer, SharedBytes& bytes) override;
  [[nodiscard]] bool is_kept() const { return is_kept_; }

  // Where the sandbox has it if it is a shadow copy, and the whole pages that hold it and its canaries there.
  [[nodiscard]] Word shadow_pointer() const { return pointer() + CHERI_JNI_SHADOW_SHIFT; }
  [[nodiscard]] Word shadow_begin() const { return (shadow_pointer() - 1) / CHERI_JNI_PAGE * CHERI_JNI_PAGE; }
  [[nodiscard]] Word shadow_end() const { return slot_.address + slot_.bytes.size() + CHERI_JNI_SHADOW_SHIFT; }

  // Any address gives an offset within the loan, or its size.
  [[nodiscard]] std::size_t offset_of_shadow(Word address) const {
    return std::clamp(address, shadow_pointer(), shadow_pointer() + size_) - shadow_pointer();
  }

  // Why an access to `address` would fault, if that is in this slot or its guard.
  [[nodiscard]] std::optional<Fault> explain(Word address, bool is_write) const;

 private:
  void begin(const LoanTerms& terms);
  [[nodiscard]] std::size_t offset() const;
  [[nodiscard]] std::array<std::size_t, 2> canary_offsets() const;
  [[nodiscard]] std::optional<std::size_t> find_change_in_canary(std::size_t offset) const;
  [[nodiscard]] Fault describe(Reason reason, Word address, bool is_write) const;

  const std::shared_ptr<SlotPool> pool_;
  const Slot slot_;
  const bool is_writable_;
  std::atomic<bool> is_kept_ = false;

  // Atomic only because `explain` may be called at any time.
  std::atomic<bool> is_lent_;
  std::atomic<std::size_t> size_;
  std::atomic<const char*> element_name_;
  std::atomic<std::uint8_t> element_size_;
};

// All that one instance has on loan. Thread-safe. It never waits for the sandbox with a lock held.
class Loans {
 public:
  Loans(std::shared_ptr<SharedRegion> region, std::uint64_t memory_limit);

  // These are as in Loan, and throw Fault.
  std::shared_ptr<Loan> lend(const LoanTerms& terms, SlotUse use, const SlotMapper& map);
  void end_loan(Word pointer);
  [[nodiscard]] std::optional<Fault> explain(Word address, bool is_write);

 private:
  const std::shared_ptr<SlotPool> pool_;
  std::mutex mutex_;
  std::unordered_map<Word, std::shared_ptr<Loan>> loans_;
};

}  // namespace cheri_jni::binary
