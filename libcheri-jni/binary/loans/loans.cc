#include "libcheri-jni/binary/loans/loans.h"

namespace cheri_jni::binary {

Loans::Loans(std::shared_ptr<SharedRegion> region, std::uint64_t memory_limit)
    : pool_(std::make_shared<SlotPool>(std::move(region), memory_limit)) {}

std::shared_ptr<Loan> Loans::lend(const LoanTerms& terms, Term term, std::size_t alignment, const SlotMapper& map) {
  auto loan = std::make_shared<Loan>(pool_, terms, term, alignment, map);
  const std::lock_guard lock(mutex_);
  if (!loans_.emplace(loan->pointer(), loan).second) {
    throw broken_protocol("it put two loans in one place");
  }
  return loan;
}

void Loans::end_loan(Word pointer) {
  std::unique_lock lock(mutex_);
  const auto loan = loans_.extract(pointer);
  lock.unlock();
  if (!loan.empty()) {
    loan.mapped()->check_canaries();
  }
}

std::optional<Fault> Loans::explain(Word address, bool is_write) {
  const std::lock_guard lock(mutex_);
  for (const auto& [pointer, loan] : loans_) {
    if (std::optional<Fault> fault = loan->explain(address, is_write)) {
      return fault;
    }
  }
  return std::nullopt;
}

}  // namespace cheri_jni::binary
