// All that one instance has on loan.
#pragma once

#include <mutex>
#include <unordered_map>

#include "libcheri-jni/binary/loans/loan.h"

namespace cheri_jni::binary {

// Thread-safe. It never waits for the sandbox with a lock held.
class Loans {
 public:
  Loans(std::shared_ptr<SharedRegion> region, std::uint64_t memory_limit);

  // These are as in Loan, and throw Fault.
  std::shared_ptr<Loan> lend(const LoanTerms& terms, Term term, std::size_t alignment, const SlotMapper& map);
  void end_loan(Word pointer);
  [[nodiscard]] std::optional<Fault> explain(Word address, bool is_write);

 private:
  const std::shared_ptr<SlotPool> pool_;
  std::mutex mutex_;
  std::unordered_map<Word, std::shared_ptr<Loan>> loans_;
};

}  // namespace cheri_jni::binary
