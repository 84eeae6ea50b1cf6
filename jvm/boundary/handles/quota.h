// A JNI context's epoch, and its count of global references and loans.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "jvm/jdk/jni_support.h"

namespace cheri_jni::boundary {

// No two JNI contexts ever have the same epoch, and revoking gives a JNI context a new one. A local reference or an
// array in place is valid only under the epoch that it was made in.
//
// Revoking changes the epoch first and then empties each table under its lock. Whoever adds to a table calls `admit`
// under that lock, so that nothing made from a revoked reference slips in behind.
class Quota {
 public:
  // One entry's place in the count, which it gives up as it is destroyed. Only `admit` makes one.
  class Place {
    friend Quota;
    struct Releaser {
      void operator()(Quota* quota) const { quota->used_.fetch_sub(1, std::memory_order_relaxed); }
    };
    explicit Place(Quota& quota) : quota_(&quota) {}
    std::unique_ptr<Quota, Releaser> quota_;
  };

  template <typename T>
  struct Counted {
    Place place;
    T value;
  };

  explicit Quota(std::uint64_t limit) : limit_(limit) { renew_epoch(); }

  [[nodiscard]] std::uint64_t epoch() const { return epoch_.load(std::memory_order_acquire); }
  void renew_epoch() {
    static std::atomic<std::uint64_t> last = 0;
    epoch_ = ++last;
  }

  [[nodiscard]] std::uint64_t limit() const { return limit_; }
  [[nodiscard]] bool is_empty() const { return used_.load(std::memory_order_relaxed) == 0; }
  [[nodiscard]] bool is_full() const { return used_.load(std::memory_order_relaxed) >= limit_; }

  [[nodiscard]] Place admit(std::uint64_t epoch) {
    if (epoch != epoch_) {
      fail(Reason::kInvalidHandle, "the reference has just been revoked");
    }
    Place place(*this);
    if (used_.fetch_add(1, std::memory_order_relaxed) >= limit_) {
      fail(Reason::kLimitExceeded, "the sandbox holds ", limit_,
           " global references and buffers, which is its limit. To allow more, raise `references` in its policy");
    }
    return place;
  }

 private:
  std::atomic<std::uint64_t> epoch_;
  const std::uint64_t limit_;
  [[maybe_unused]] char gap_[48];  // Every JNI call reads the epoch, so it gets a cache line that is seldom written.
  std::atomic<std::uint64_t> used_ = 0;
};

}  // namespace cheri_jni::boundary
