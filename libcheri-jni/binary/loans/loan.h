// A copy of something lent, in a slot of its own.
#pragma once

#include <algorithm>
#include <optional>

#include "libcheri-jni/binary/loans/slot_pool.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/guest.h"

namespace cheri_jni::binary {

// The answer to CHERI_JNI_ACTIVATE.
struct ActivePages {
  Word address = 0;
  Word size = 0;  // Zero if there is no such shadow copy, or it may not be written.
  bool writable = false;
};

//   | unused | canary | bytes | canary | guard
//
// A write that runs off the end changes the canary, and faults at the guard before it can reach another loan. Reads of
// a few bytes too many are harmless on plain JNI, and are here too.
class Loan {
 public:
  // `alignment` is a power of two up to the page size. The bytes are not cleared. Throws Fault.
  Loan(std::shared_ptr<SlotPool> pool, const LoanTerms& terms, Term term, std::size_t alignment, const SlotMapper& map);
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan();

  [[nodiscard]] Word pointer() const { return slot_.address + offset_; }
  [[nodiscard]] std::span<std::byte> bytes() const { return slot_.bytes.subspan(offset_, terms_.size); }
  [[nodiscard]] const Slot& slot() const { return slot_; }
  [[nodiscard]] const LoanTerms& terms() const { return terms_; }

  // Where the sandbox has it if it is a shadow copy, and the whole pages that hold it and its canaries there.
  [[nodiscard]] Word shadow_pointer() const { return pointer() + CHERI_JNI_SHADOW_SHIFT; }
  [[nodiscard]] Word shadow_begin() const { return (shadow_pointer() - 1) / CHERI_JNI_PAGE * CHERI_JNI_PAGE; }
  [[nodiscard]] Word shadow_end() const { return slot_.address + slot_.bytes.size() + CHERI_JNI_SHADOW_SHIFT; }

  // Any address gives an offset within the loan, or its size.
  [[nodiscard]] std::size_t offset_of_shadow(Word address) const {
    return std::clamp(address, shadow_pointer(), shadow_pointer() + terms_.size) - shadow_pointer();
  }

  // Throws Fault if either canary has changed.
  void check_canaries() const;

  // Why an access to `address` would fault, if that is in this slot or its guard.
  [[nodiscard]] std::optional<Fault> explain(Word address, bool is_write) const;

 private:
  [[nodiscard]] Fault describe(Reason reason, Word address, bool is_write) const;

  const std::shared_ptr<SlotPool> pool_;
  const LoanTerms terms_;
  const std::size_t footprint_;
  const Slot slot_;
  const std::size_t offset_;
};

}  // namespace cheri_jni::binary
