#include "libcheri-jni/process/loans.h"

#include <algorithm>

#include "libcheri-jni/process/channel.h"

namespace cheri_jni::process {

Loans::Loans(std::shared_ptr<Window> window, std::uint64_t memory_limit)
    : pool_(std::make_shared<SlotPool>(std::move(window), memory_limit)) {}

void Loans::add(const std::shared_ptr<Loan>& loan) {
  const std::lock_guard lock(mutex_);
  if (!loans_.emplace(loan->pointer(), loan).second) {
    throw broken_protocol("it put two loans in one place");
  }
}

SharedMemory Loans::lend_copy(const LoanTerms& terms, const SlotMapper& map) {
  auto loan = std::make_shared<Loan>(pool_, terms, alignof(std::max_align_t), map);
  std::ranges::fill(loan->bytes(), std::byte{0});
  add(loan);
  return {loan->pointer(), loan->bytes(), terms.writable, loan};
}

Word Loans::lend_fixed(std::byte* address, const LoanTerms& terms, std::shared_ptr<void> keep_alive,
                       const SlotMapper& map) {
  // Java aligns a buffer on purpose, for vector instructions or for direct I/O.
  const std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(address) | CHERI_JNI_PAGE;
  const std::size_t alignment = std::max(alignof(std::max_align_t), std::size_t{1} << __builtin_ctzll(bits));
  const auto loan = std::make_shared<Loan>(pool_, terms, alignment, map);
  decltype(mirrors_) made;
  made.try_emplace(loan->pointer(), loan, address, std::move(keep_alive));
  add(loan);
  const std::lock_guard lock(mirrors_mutex_);
  mirrors_.merge(made);
  has_mirrors_ = true;
  return loan->pointer();
}

void Loans::end_loan(Word pointer) {
  decltype(mirrors_)::node_type mirror;
  if (has_mirrors_) {
    const std::lock_guard lock(mirrors_mutex_);
    mirror = mirrors_.extract(pointer);
    has_mirrors_ = !mirrors_.empty();
  }
  std::unique_lock lock(mutex_);
  const auto loan = loans_.extract(pointer);
  lock.unlock();
  if (!loan.empty()) {
    loan.mapped()->check_canaries();
  }
}

void Loans::for_each_mirror(void (Mirror::*step)()) {
  const std::lock_guard lock(mirrors_mutex_);
  for (auto& [pointer, mirror] : mirrors_) {
    (mirror.*step)();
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

}  // namespace cheri_jni::process
