#include "libcheri-jni/binary/loans/paged_loans.h"

#include <bit>
#include <utility>

namespace cheri_jni::binary {
namespace {

constexpr std::size_t kSmallestPagedLoan = 96 << 10;  // Copying less takes no longer than an activation or two.
constexpr Word kFirstRadius = 8 << 10;

// When two loans in a row are first touched this near each other, so much is kept active for so many more.
constexpr Word kNear = 64 << 10;
constexpr Word kKeptRadius = 40 << 10;
constexpr unsigned kKeptLoans = 8;

// After a loan that was filled to the last byte, so many of about its size are copied whole.
constexpr std::uint8_t kWholeCopies = 7;

}  // namespace

bool PagedLoans::is_worthwhile(std::size_t size) {
  if (size < kSmallestPagedLoan) {
    return false;
  }
  const std::lock_guard lock(mutex_);
  std::uint8_t& due = whole_copies_due_[std::bit_width(size)];
  return std::exchange(due, std::max(due - 1, 0)) == 0;
}

void PagedLoans::add(std::shared_ptr<Loan> loan, std::shared_ptr<Pager> pager,
                     const std::function<void(Word, Word)>& close) {
  const Word begin = loan->slot().address + CHERI_JNI_SHADOW_SHIFT;
  const Word end = loan->shadow_end();
  const auto paged = std::make_shared<Paged>();
  paged->is_filled.resize((end - loan->shadow_begin()) / CHERI_JNI_PAGE);
  paged->radius = kFirstRadius;
  paged->loan = std::move(loan);
  paged->pager = std::move(pager);

  std::unique_lock lock(mutex_);
  SlotHistory& history = histories_[end];
  const SlotHistory left = history;
  const bool keeps = left.kept_for != 0 && left.pointer == paged->loan->shadow_pointer();
  history.was_activated = false;
  history.pointer = paged->loan->shadow_pointer();
  history.idle_loans += keeps ? 0 : 1;
  history.kept_for = keeps ? left.kept_for - 1 : 0;
  history.is_keeping = keeps;
  lock.unlock();

  if (keeps) {
    if (left.was_activated) {
      close(begin, left.kept_begin);
      close(left.kept_end, end);
    }
    fill(*paged, left.kept_begin, left.kept_end);
  } else if (left.was_activated || left.is_keeping) {
    close(begin, end);
  }
  lock.lock();
  // The sandbox chooses the slots. As none overlap, any address of a loan finds it.
  if (const auto next = loans_.upper_bound(paged->loan->shadow_begin());
      next != loans_.end() && next->second->loan->shadow_begin() < end) {
    throw broken_protocol("it put two loans in one place");
  }
  loans_.emplace(end, paged);
}

void PagedLoans::remove(Word pointer) {
  decltype(loans_)::node_type removed;  // Outlives the lock.
  const std::lock_guard lock(mutex_);
  const auto found = loans_.upper_bound(pointer);
  if (found != loans_.end() && found->second->loan->shadow_pointer() == pointer) {
    removed = loans_.extract(found);
    const std::size_t size = removed.mapped()->loan->terms().size;
    if (removed.mapped()->bytes_filled == size) {
      whole_copies_due_[std::bit_width(size)] = kWholeCopies;
    }
  }
}

ActivePages PagedLoans::activate(GuestPointer pointer, GuestInteger<Word> wanted) {
  std::unique_lock lock(mutex_);
  const auto found = loans_.upper_bound(pointer.unchecked());
  if (found == loans_.end() || pointer.unchecked() < found->second->loan->shadow_begin()) {
    return {};
  }
  const Word touched = pointer.unchecked();
  const Word rest = found->first - touched;
  const std::shared_ptr<Paged> paged = found->second;
  const Loan& loan = *paged->loan;
  SlotHistory& history = histories_[loan.shadow_end()];
  const bool is_first = !std::exchange(history.was_activated, true);
  const bool follows_on = is_first && history.idle_loans <= 1 && touched - history.last_touch + kNear <= 2 * kNear;
  const Word page = touched / CHERI_JNI_PAGE * CHERI_JNI_PAGE;
  const Word begin = page - std::min(paged->radius, page - loan.shadow_begin());
  const auto end_after = [&](Word size) {
    const Word last = touched + std::min(size, rest) - 1;
    return (last / CHERI_JNI_PAGE + 1) * CHERI_JNI_PAGE;
  };
  const Word end =
      end_after(std::max({wanted.between(0, rest).value_or(rest), paged->radius, follows_on ? kKeptRadius : 0}));
  if (is_first) {
    history.pointer = loan.shadow_pointer();
    history.last_touch = touched;
    history.idle_loans = 0;
    history.kept_begin = begin;
    history.kept_end = end_after(kKeptRadius);
    history.kept_for = follows_on ? kKeptLoans : 0;
  }
  paged->radius = std::min(4 * paged->radius, loan.shadow_end() - loan.shadow_begin());
  lock.unlock();
  fill(*paged, begin, end);
  return {begin, end - begin, loan.terms().writable};
}

// The range is whole pages of the shadow copy.
void PagedLoans::fill(Paged& paged, Word begin, Word end) {
  const std::lock_guard lock(paged.mutex);
  const Loan& loan = *paged.loan;
  const auto is_filled = [&](Word page) { return paged.is_filled[(page - loan.shadow_begin()) / CHERI_JNI_PAGE]; };
  for (Word page = begin; page < end; page += CHERI_JNI_PAGE) {
    const std::size_t offset = loan.offset_of_shadow(page);
    for (; page < end && !is_filled(page); page += CHERI_JNI_PAGE) {
      is_filled(page) = true;
    }
    if (const std::size_t size = loan.offset_of_shadow(page) - offset; size != 0) {
      paged.pager->fill(offset, loan.bytes().subspan(offset, size));
      paged.bytes_filled += size;
    }
  }
}

}  // namespace cheri_jni::binary
