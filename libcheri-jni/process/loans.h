// All that one instance has on loan.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <unordered_map>

#include "libcheri-jni/process/mirror.h"

namespace cheri_jni::process {

// Thread-safe. It never waits for the sandbox with a lock held. Methods are as in Guest and Instance.
class Loans {
 public:
  Loans(std::shared_ptr<Window> window, std::uint64_t memory_limit);

  SharedMemory lend_copy(const LoanTerms& terms, const SlotMapper& map);
  Word lend_fixed(std::byte* address, const LoanTerms& terms, std::shared_ptr<void> keep_alive, const SlotMapper& map);
  void end_loan(Word pointer);

  // Before the turn passes to the sandbox, and after it comes back. They throw Fault.
  void carry_to_sandbox() {
    if (has_mirrors_.load(std::memory_order_acquire)) {
      for_each_mirror(&Mirror::carry_to_sandbox);
    }
  }
  void carry_to_jvm() {
    if (has_mirrors_.load(std::memory_order_acquire)) {
      for_each_mirror(&Mirror::carry_to_jvm);
    }
  }

  // As in Loan.
  [[nodiscard]] std::optional<Fault> explain(Word address, bool is_write);

 private:
  void add(const std::shared_ptr<Loan>& loan);
  void for_each_mirror(void (Mirror::*step)());

  const std::shared_ptr<SlotPool> pool_;
  std::mutex mutex_;
  std::unordered_map<Word, std::shared_ptr<Loan>> loans_;
  std::mutex mirrors_mutex_;
  std::map<Word, Mirror> mirrors_;
  std::atomic<bool> has_mirrors_ = false;
};

}  // namespace cheri_jni::process
