// Large copies that are made only as far as the sandbox touches them.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "libcheri-jni/binary/loans/loans.h"

namespace cheri_jni::binary {

// Libraries take a whole array to use a slice of it. Such a loan is a shadow copy whose pages are activated once, and
// are never carried again. Each activation fills four times as much as the last, so there are few however the loan is
// used. A library that works its way through an array, a slice in each call, finds the next few slices active already.
//
// Addresses here are those that the sandbox was given. Thread-safe, and never waits for the sandbox with a lock held.
// Throws Fault.
class PagedLoans {
 public:
  // Whether the next loan of this size is likely to gain by it.
  [[nodiscard]] bool is_worthwhile(std::size_t size);

  // `close` has the sandbox make a range inaccessible.
  void add(std::shared_ptr<Loan> loan, std::shared_ptr<Pager> pager,
           const std::function<void(Word begin, Word end)>& close);
  void remove(Word pointer);
  ActivePages activate(GuestPointer pointer, GuestInteger<Word> wanted);

 private:
  // What a slot's loans have left behind.
  struct SlotHistory {
    Word pointer = 0;            // Of the last loan.
    Word last_touch = 0;         // The first address that activated pages of a loan.
    unsigned idle_loans = 0;     // Since that touch, with nothing kept.
    bool was_activated = false;  // Since the last pages were closed.

    // Pages of a loan at `pointer` that stay accessible for the next few, and so must be filled for them.
    Word kept_begin = 0;
    Word kept_end = 0;
    unsigned kept_for = 0;
    bool is_keeping = false;
  };

  struct Paged {
    std::shared_ptr<Loan> loan;
    std::shared_ptr<Pager> pager;
    std::mutex mutex;             // For filling.
    std::vector<bool> is_filled;  // By page.
    std::atomic<std::size_t> bytes_filled = 0;
    Word radius = 0;  // How far to either side of an address the next activation fills.
  };

  static void fill(Paged& paged, Word begin, Word end);

  std::mutex mutex_;
  std::map<Word, std::shared_ptr<Paged>> loans_;     // By where their slot ends.
  std::map<Word, SlotHistory> histories_;            // The same.
  std::array<std::uint8_t, 65> whole_copies_due_{};  // By the width of the size.
};

}  // namespace cheri_jni::binary
