// Arrays lent in place that were not released by the end of their call. Each waits here for its thread's next entry.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "jvm/boundary/handles/quota.h"
#include "jvm/boundary/resources/copies.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/compartment.h"

namespace cheri_jni::boundary {

// Shared by the JNI context and by the call that has it in place. The last to let go ends the loan.
struct KeptArray {
  KeptArray(Instance& lent_to, Word loan, const LoanTerms& loan_terms, Lender lent_by, Type type, std::uint64_t made_in,
            GlobalReference reference)
      : instance(lent_to),
        pointer(loan),
        terms(loan_terms),
        lender(lent_by),
        element(type),
        epoch(made_in),
        array(std::move(reference)) {}
  KeptArray(const KeptArray&) = delete;
  ~KeptArray() { instance.end_loan(pointer); }

  Instance& instance;
  const Word pointer;
  const LoanTerms terms;
  const Lender lender;
  const Type element;
  const std::uint64_t epoch;
  const GlobalReference array;
  std::uint64_t sections = 1;  // How many are open, if it is critical. For its own thread only.
};

// Thread-safe.
class KeptArrays {
 public:
  struct Entry {
    std::uint64_t thread;
    Word pointer;
  };

  explicit KeptArrays(Quota& quota) : quota_(quota) {}

  [[nodiscard]] std::uint64_t size() const { return size_.load(std::memory_order_relaxed); }

  void add(std::uint64_t thread, std::shared_ptr<KeptArray> array);
  std::vector<std::shared_ptr<KeptArray>> of_thread(std::uint64_t thread);
  bool remove(const Entry& entry);
  std::vector<Entry> list();

 private:
  Quota& quota_;
  std::atomic<std::uint64_t> size_ = 0;
  std::mutex mutex_;
  std::unordered_multimap<std::uint64_t, Quota::Counted<std::shared_ptr<KeptArray>>> by_thread_;
};

}  // namespace cheri_jni::boundary
