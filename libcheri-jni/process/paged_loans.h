// Large copies that are made only as far as the sandbox touches them.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <vector>

#include "libcheri-jni/process/loan.h"

namespace cheri_jni::process {

// Libraries take a whole array to use a slice of it. Such a loan is a mirror whose pages wake once, and are never
// carried again. Each wake-up fills four times as much as the last, so there are few however the loan is used.
//
// Addresses here are those that the sandbox was given. Thread-safe, and never waits for the sandbox. Throws Fault.
class PagedLoans {
 public:
  // Whether the next loan of this size is likely to gain by it.
  [[nodiscard]] bool is_worthwhile(std::size_t size);

  void add(std::shared_ptr<Loan> loan, std::shared_ptr<Pager> pager);
  void remove(Word pointer);
  AwakePages wake(Word hostile_address, Word hostile_size);

 private:
  struct Paged {
    std::shared_ptr<Loan> loan;
    std::shared_ptr<Pager> pager;
    std::mutex mutex;
    std::vector<bool> is_filled;  // By page.
    std::atomic<std::size_t> bytes_filled = 0;
    Word reach = 0;  // How far to either side of an address the next wake-up fills.
  };

  static void fill(Paged& paged, Word begin, Word end);

  std::mutex mutex_;
  std::map<Word, std::shared_ptr<Paged>> loans_;  // By where their slot ends.
  std::array<std::uint8_t, 65> whole_copies_due_{};  // By the width of the size.
};

}  // namespace cheri_jni::process
