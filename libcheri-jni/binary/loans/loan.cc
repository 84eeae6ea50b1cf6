#include "libcheri-jni/binary/loans/loan.h"

#include <algorithm>
#include <cstring>

#include "libcheri-jni/support/text.h"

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

std::size_t footprint_of(std::size_t size, std::size_t alignment) {
  const std::size_t aligned = (std::min(size, kLargestLoan) + kCanary.size() + alignment - 1) & ~(alignment - 1);
  return kCanary.size() + aligned;
}

}  // namespace

// The pool refuses what is larger than the heap, so the bytes and both canaries lie within the slot.
Loan::Loan(std::shared_ptr<SlotPool> pool, const LoanTerms& terms, Term term, std::size_t alignment,
           const SlotMapper& map)
    : pool_(std::move(pool)),
      terms_(terms),
      footprint_(footprint_of(terms.size, alignment)),
      slot_(term == Term::kShort ? pool_->take(footprint_, terms.writable, map) : pool_->take_lasting(footprint_, map)),
      offset_(slot_.bytes.size() - footprint_ + kCanary.size()) {
  for (std::byte* canary : {&slot_.bytes[offset_ - kCanary.size()], &slot_.bytes[offset_ + terms_.size]}) {
    // The slot's last loan may have left it there, in the sandbox's cache.
    if (std::memcmp(canary, kCanary.data(), kCanary.size()) != 0) {
      std::ranges::copy(kCanary, canary);
    }
  }
}

Loan::~Loan() { pool_->give_back(slot_, footprint_); }

void Loan::check_canaries() const {
  for (const std::size_t offset : {offset_ + terms_.size, offset_ - kCanary.size()}) {
    std::array<std::byte, kCanary.size()> found;
    copy_once(found.data(), &slot_.bytes[offset], found.size());
    if (std::memcmp(found.data(), kCanary.data(), found.size()) != 0) {
      const auto first = static_cast<std::size_t>(std::ranges::mismatch(found, kCanary).in1 - found.begin());
      throw describe(Reason::kOutOfBounds, slot_.address + offset + first, true);
    }
  }
}

std::optional<Fault> Loan::explain(Word address, bool is_write) const {
  if (address - slot_.address >= slot_.bytes.size() + CHERI_JNI_LOAN_GUARD) {
    return std::nullopt;
  }
  return describe(address - pointer() < terms_.size ? Reason::kPermission : Reason::kOutOfBounds, address, is_write);
}

Fault Loan::describe(Reason reason, Word address, bool is_write) const {
  return {reason, text(is_write ? "write" : "read", " at offset ", static_cast<std::int64_t>(address - pointer()),
                       " of ", terms_.writable ? "" : "read-only ", terms_.element_name, "[",
                       terms_.size / std::max<std::size_t>(terms_.element_size, 1), "] (", terms_.size, " bytes)")};
}

}  // namespace cheri_jni::binary
