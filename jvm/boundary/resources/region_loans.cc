#include "jvm/boundary/resources/region_loans.h"

#include <bit>

#include "jvm/boundary/resources/exports.h"

namespace cheri_jni::boundary {
namespace {

using binary::LastingRegion;
using binary::LoanTable;

// Only Java code asks for these, so this merely bounds a leak.
constexpr std::size_t kMostLoansOfJavaHalf = 1 << 24;

// Keeps memory of the JDK's mapped, and ends its loans when Java frees it.
class TrackedLender final : public jdk::Borrower {
 public:
  TrackedLender(std::shared_ptr<jdk::DirectMemory> memory, LastingRegion& region)
      : memory_(std::move(memory)), region_(region.weak_from_this()) {}

  void on_freed() noexcept override {
    is_freed = true;
    if (const std::shared_ptr<LastingRegion> region = region_.lock()) {
      region->loans().end(reinterpret_cast<std::byte*>(memory_->start()));
    }
  }

  std::atomic<bool> is_freed = false;

 private:
  const std::shared_ptr<jdk::DirectMemory> memory_;
  const std::weak_ptr<LastingRegion> region_;
};

// Keeps any other memory's owner alive, until Java has collected the buffers that it was lent for.
class UntrackedLender {
 public:
  UntrackedLender(JNIEnv* env, jobject owner, jobject view)
      : owner_(env, owner, Strength::kStrong), newest_(env, view, Strength::kWeak) {}

  void add_view(JNIEnv* env, jobject view) {
    const std::lock_guard lock(mutex_);
    if (!env->IsSameObject(newest_.get(), view)) {
      GlobalReference previous = std::exchange(newest_, GlobalReference(env, view, Strength::kWeak));
      if (oldest_.is_collected(env)) {
        oldest_ = std::move(previous);
      }
    }
  }

  bool is_abandoned(JNIEnv* env) {
    const std::lock_guard lock(mutex_);
    return newest_.is_collected(env) && oldest_.is_collected(env);
  }

 private:
  const GlobalReference owner_;
  std::mutex mutex_;
  GlobalReference newest_;
  GlobalReference oldest_;
};

UntrackedLender& lender_of(const binary::LoanWindow& window) {
  return *static_cast<UntrackedLender*>(window.allocation.keep_alive.get());
}

void end_abandoned_loans(JNIEnv* env, LoanTable& table) {
  for (const auto& window : table.list_untracked()) {
    if (lender_of(*window).is_abandoned(env)) {
      table.end(window);
    }
  }
}

// Some memory to lend.
struct RegionLoan {
  Word address;
  LoanTerms terms;
  std::shared_ptr<jdk::DirectMemory> memory;  // Null unless it is the JDK's.
  binary::Range whole;                        // All that is known to belong with it.
  jobject owner;                              // What keeps other memory alive.
  jobject view;                               // What Java has of it.
};

LoanTerms terms_of(const jdk::DirectBuffer& buffer) {
  return {buffer.size(), buffer.is_writable(), buffer.element().name, buffer.element().size};
}

std::optional<Word> try_to_lend(JNIEnv* env, LastingRegion& region, LoanTable::Holder holder, const RegionLoan& loan,
                                std::size_t most) {
  LoanTable& table = region.loans();
  auto* begin = reinterpret_cast<std::byte*>(loan.address);
  if (!loan.memory) {
    constexpr std::size_t kCrowd = 1024;
    if (const std::size_t count = table.count_untracked();
        count >= kCrowd && count % (std::bit_floor(count) / 2) == 0) {
      end_abandoned_loans(env, table);
    }
    const binary::Allocation allocation{{reinterpret_cast<std::byte*>(loan.whole.begin), loan.whole.size()},
                                        false,
                                        std::make_shared<UntrackedLender>(env, loan.owner, loan.view),
                                        nullptr};
    const std::optional<Word> address = table.lend(holder, allocation, begin, loan.terms, most);
    if (const auto window = address ? table.window_at(*address) : nullptr; window && !window->allocation.is_tracked) {
      lender_of(*window).add_view(env, loan.view);
    }
    return address;
  }
  const auto lender = std::make_shared<TrackedLender>(loan.memory, region);
  const bool was_alive = loan.memory->add_borrower(lender);
  const binary::Allocation allocation{
      {reinterpret_cast<std::byte*>(loan.whole.begin), loan.whole.size()}, true, lender, loan.memory->shareable()};
  const std::optional<Word> address =
      was_alive ? table.lend(holder, allocation, begin, loan.terms, most) : std::nullopt;
  if (!was_alive || lender->is_freed) {
    lender->on_freed();
    fail(Reason::kUseAfterFree, "Java has just freed or unmapped this direct buffer's memory");
  }
  return address;
}

// Buffers that Java has dropped are freed by its cleaners, some time after a collection.
Word lend_or_collect(JNIEnv* env, LastingRegion& region, LoanTable::Holder holder, const RegionLoan& loan,
                     std::size_t most) {
  region.guard_loan_addresses();
  std::optional<Word> address = try_to_lend(env, region, holder, loan, most);
  if (!address) {
    jdk::collect_until([&] {
      end_abandoned_loans(env, region.loans());
      return (address = try_to_lend(env, region, holder, loan, most)).has_value();
    });
  }
  if (!address) {
    fail(Reason::kLimitExceeded, "the sandbox holds ", most,
         " direct buffers, which is its limit, or has no addresses left for one of ", loan.terms.size,
         " bytes. To allow more, raise `references` in its policy");
  }
  return *address;
}

Word lend_buffer(JNIEnv* env, LastingRegion& region, LoanTable::Holder holder, const jdk::DirectBuffer& buffer,
                 std::size_t most) {
  RegionLoan loan{buffer.address(),   terms_of(buffer),
                  buffer.secure(env), {buffer.address(), buffer.address() + buffer.size()},
                  buffer.object(),    buffer.object()};
  if (loan.memory) {
    // The JDK rounds allocations up, and a buffer is whole without that padding.
    const Word start = loan.memory->start();
    const Word size = loan.memory->shareable() ? buffer.owners_size(env, start).value_or(SIZE_MAX) : SIZE_MAX;
    const binary::Range owned{start, start + std::min<Word>(size, loan.memory->size())};
    loan.whole =
        owned.contains(loan.address, loan.terms.size) ? owned : binary::Range{start, start + loan.memory->size()};
  }
  const LocalReference parent = loan.memory ? LocalReference(env, nullptr) : buffer.attachment(env);
  if (parent) {
    loan.owner = parent.get();
    if (const auto whole = jdk::DirectBuffer::of(env, parent.get())) {
      const binary::Range range{whole->address(), whole->address() + whole->size()};
      loan.whole = range.contains(loan.address, loan.terms.size) ? range : loan.whole;
    }
  }
  return lend_or_collect(env, region, holder, loan, most);
}

}  // namespace

std::optional<Word> find_in_region(binary::BorrowedBuffers& borrower, const jdk::DirectBuffer& buffer) {
  if (buffer.size() == 0) {
    return std::nullopt;
  }
  const Word address = buffer.address();
  LastingRegion& region = borrower.lasting();
  if (borrower.heap().contains(address, buffer.size()) || region.is_in_pool(address, buffer.size())) {
    return address;
  }
  const std::optional<Word> loan =
      region.loans().find(borrower.holder(), reinterpret_cast<std::byte*>(address), terms_of(buffer));
  if (loan) {
    borrower.expect_use(*loan);
  }
  return loan;
}

// Revoking changes the epoch before it ends the loans, so either it ends this one, or this sees the change.
Word lend_to_instance(JNIEnv* env, binary::BorrowedBuffers& borrower, const jdk::DirectBuffer& buffer,
                      const Quota& quota, std::uint64_t epoch) {
  jdk::share_direct_buffers();
  if (buffer.size() == 0) {
    return borrower.lasting().loans().empty_loan();
  }
  const Word address = lend_buffer(env, borrower.lasting(), borrower.holder(), buffer, quota.limit());
  if (quota.epoch() != epoch) {
    fail(Reason::kInvalidHandle, "the reference has just been revoked");
  }
  borrower.expect_use(address);
  return address;
}

Word lend_to_java_half(JNIEnv* env, LastingRegion& region, jobject object) {
  const std::optional<jdk::DirectBuffer> buffer = jdk::DirectBuffer::of(env, object);
  if (!buffer || buffer->address() == 0 || region.has(buffer->address(), buffer->size())) {
    return buffer ? buffer->address() : 0;
  }
  if (buffer->size() == 0) {
    return Exports::source_of(env, *buffer) ? buffer->address() : region.loans().empty_loan();
  }
  const std::optional<Word> loan =
      region.loans().find(LoanTable::kJavaHalf, reinterpret_cast<std::byte*>(buffer->address()), terms_of(*buffer));
  return loan ? *loan : lend_buffer(env, region, LoanTable::kJavaHalf, *buffer, kMostLoansOfJavaHalf);
}

}  // namespace cheri_jni::boundary
