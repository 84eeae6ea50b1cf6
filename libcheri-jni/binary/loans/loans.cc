#include "libcheri-jni/binary/loans/loans.h"

#include <algorithm>
#include <cstring>

namespace cheri_jni::binary {
namespace {

// No byte is zero, 0xFF or ASCII, which are what overruns mostly write. It need not be secret: it is there to find
// bugs.
constexpr auto kCanary = [] {
  std::array<std::byte, 64> bytes{};
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<std::byte>(0x8D + i * 37 % 97);
  }
  return bytes;
}();

constexpr std::size_t kLargestLoan = std::size_t{1} << 46;

std::size_t footprint_of(std::size_t size) {
  return kCanary.size() + round_up(std::min(size, kLargestLoan) + kCanary.size(), alignof(std::max_align_t));
}

}  // namespace

// The pool refuses what is larger than the heap, so the bytes and both canaries lie within the slot.
Loan::Loan(std::shared_ptr<SlotPool> pool, const LoanTerms& terms, SlotUse use, const SlotMapper& map)
    : pool_(std::move(pool)), slot_(pool_->take(footprint_of(terms.size), use, map)), is_writable_(terms.writable) {
  begin(terms);
}

Loan::~Loan() { pool_->give_back(slot_, footprint_of(size_), is_kept_); }

void Loan::begin(const LoanTerms& terms) {
  size_.store(terms.size, std::memory_order_relaxed);
  element_name_.store(terms.element_name, std::memory_order_relaxed);
  element_size_.store(terms.element_size, std::memory_order_relaxed);
  is_lent_.store(true, std::memory_order_release);
  for (const std::size_t offset : canary_offsets()) {
    // The slot's last loan may have left it there, in the sandbox's cache.
    if (find_change_in_canary(offset)) {
      slot_.bytes.subspan(offset, kCanary.size()).copy_from(kCanary);
    }
  }
}

bool Loan::keep() { return is_kept_ = pool_->keep(slot_, footprint_of(size_)); }

bool Loan::lend_again(const LoanTerms& terms, Word& pointer, SharedBytes& bytes) {
  if (terms.writable != is_writable_ || SlotPool::capacity_for(footprint_of(terms.size)) != slot_.bytes.size()) {
    return false;
  }
  begin(terms);
  pointer = this->pointer();
  bytes = this->bytes();
  return true;
}

std::size_t Loan::offset() const { return slot_.bytes.size() - footprint_of(size_) + kCanary.size(); }

std::array<std::size_t, 2> Loan::canary_offsets() const { return {offset() + size_, offset() - kCanary.size()}; }

[[gnu::always_inline]] inline std::optional<std::size_t> Loan::find_change_in_canary(std::size_t offset) const {
  std::array<std::byte, kCanary.size()> found;
  slot_.bytes.subspan(offset, found.size()).copy_to(found);
  if (std::memcmp(found.data(), kCanary.data(), found.size()) == 0) {
    return std::nullopt;
  }
  return offset + static_cast<std::size_t>(std::ranges::mismatch(found, kCanary).in1 - found.begin());
}

void Loan::take_back() {
  is_lent_.store(false, std::memory_order_relaxed);
  for (const std::size_t offset : canary_offsets()) {
    if (const std::optional<std::size_t> change = find_change_in_canary(offset)) {
      throw describe(Reason::kOutOfBounds, slot_.address + *change, true);
    }
  }
}

std::optional<Fault> Loan::explain(Word address, bool is_write) const {
  if (!is_lent_ || address - slot_.address >= slot_.bytes.size() + CHERI_JNI_LOAN_GUARD) {
    return std::nullopt;
  }
  return describe(address - pointer() < size_ ? Reason::kPermission : Reason::kOutOfBounds, address, is_write);
}

Fault Loan::describe(Reason reason, Word address, bool is_write) const {
  return describe_access(reason, static_cast<std::int64_t>(address - pointer()), terms(), is_write);
}

Loans::Loans(std::shared_ptr<SharedRegion> region, std::uint64_t memory_limit)
    : pool_(std::make_shared<SlotPool>(std::move(region), memory_limit)) {}

std::shared_ptr<Loan> Loans::lend(const LoanTerms& terms, SlotUse use, const SlotMapper& map) {
  auto loan = std::make_shared<Loan>(pool_, terms, use, map);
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
  if (!loan.empty() && !loan.mapped()->is_kept()) {
    loan.mapped()->take_back();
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
