// Direct buffers that a capability sandbox has borrowed. JNI has no call that gives one back.
//
// A loan keeps its buffer alive for as long as the sandbox's memory points to it. After that it is dormant: it stays
// valid until Java frees the memory, because some libraries keep the address in a Java `long`.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>
#include <vector>

#include "jvm/boundary/handles/quota.h"
#include "jvm/jdk/direct_buffer.h"
#include "libcheri-jni/compartment.h"

namespace cheri_jni::boundary {

// Thread-safe.
class BufferLoans {
 public:
  class Loan;

  // A loan as a scan found it.
  struct Candidate {
    std::shared_ptr<Loan> loan;
    Word pointer;
    std::uint64_t lent_at;
  };

  // The scanner passes over a loan while `in_transit` lives.
  struct Lent {
    Word pointer;
    std::shared_ptr<void> in_transit;
  };

  BufferLoans(Instance& instance, Quota& quota) : instance_(instance), quota_(quota) {}

  [[nodiscard]] std::uint64_t size() const { return awake_.load(std::memory_order_relaxed); }  // Not dormant.

  // The loan that was made for this very buffer, if any: otherwise `in_transit` is null. Runs no Java code.
  Lent find(JNIEnv* env, const jdk::DirectBuffer& buffer);

  // Gives the same pointer for the same memory. May run Java code.
  Lent lend(JNIEnv* env, Guest& guest, const jdk::DirectBuffer& buffer, std::uint64_t epoch);

  void end_all();

  std::vector<Candidate> list_idle();

  // For a loan that the sandbox no longer mentions. Says whether it was let go.
  static bool let_go(const Candidate& candidate);

 private:
  using Range = std::tuple<std::uintptr_t, std::size_t, bool>;  // Address, size, and whether it is writable.

  void prune(JNIEnv* env, bool at_limit);
  void end_superseded(JNIEnv* env, bool at_limit);

  Instance& instance_;
  Quota& quota_;
  std::atomic<std::uint64_t> awake_ = 0;
  std::atomic<std::uint64_t> lendings_ = 0;  // The clock by which a loan knows when it was last lent.

  std::mutex mutex_;  // Taken before a loan's.
  std::map<Range, std::shared_ptr<Loan>> loans_;
  std::size_t size_after_pruning_ = 0;
};

}  // namespace cheri_jni::boundary
