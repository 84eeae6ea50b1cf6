// Lends memory that the JVM goes on using. Its pages hold other things too, so the sandbox gets a copy: a shadow copy.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "libcheri-jni/binary/loans/chunk.h"

namespace cheri_jni::binary {

// Changes are carried across whenever the turn passes between Java and the library. Libraries keep a buffer's address
// for as long as they like, so doing that for all that was ever lent would make each call slower than the last. Instead
// a shadow copy is cut into chunks, which doze, inaccessible, until the sandbox touches them. One dozes again once
// carrying it has cost about as much as waking it.
//
// A sandbox that lies about any of this sees old bytes, or loses its writes. Addresses here are those that it was
// given. Thread-safe, and never waits for the sandbox with its lock held. Throws Fault.
class ShadowCopies {
 public:
  explicit ShadowCopies(std::uint64_t memory_limit) : memory_limit_(memory_limit) {}

  // Gives the sandbox's pointer. `keep_alive` keeps the original mapped.
  Word add(std::shared_ptr<Loan> loan, std::byte* original, std::shared_ptr<void> keep_alive);
  void remove(Word pointer);

  ActivePages wake(Word hostile_address, Word hostile_size, bool is_write);

  // `protect` asks the sandbox to make a range inaccessible, and gives its answer.
  void doze(const std::function<bool(Word address, Word size, bool even_if_in_use)>& protect);

  [[nodiscard]] bool has_any() const { return has_any_.load(std::memory_order_acquire); }
  void sync_to_guest();
  void sync_to_host() {
    if (has_any()) {
      sync_all(&Chunk::sync_to_host);
    }
  }

 private:
  // What is remembered of a chunk while it dozes.
  struct Habit {
    std::int64_t allowance = 0;  // How many bytes to carry before it dozes.
    std::uint64_t dozed_at = 0;  // By `crossings_`.
    std::size_t resident = 0;    // How many bytes it keeps in the shared file.
  };

  struct ShadowCopy {
    std::shared_ptr<Loan> loan;
    std::byte* original;
    std::shared_ptr<void> keep_alive;
    Word first_page;
    std::unordered_map<Word, Habit> habits;
  };

  struct Awake {
    Awake(ShadowCopy& shadow, Word address, Word end_address);
    Word end;
    Chunk chunk;
    Habit& habit;
    std::int64_t credit = 0;
    std::uint64_t dozer = 0;  // The `doze` that has chosen it, unless it was woken since.
  };

  void activate_chunk(ShadowCopy& shadow, Word address, Word end);
  void sync_all(void (Chunk::*carry)());
  void finish_dozing(Word address, Word end, std::uint64_t dozer, bool is_protected);

  const std::uint64_t memory_limit_;
  std::mutex mutex_;
  std::map<Word, ShadowCopy> copies_;  // By where their slot ends.
  std::map<Word, Awake> awake_;
  std::vector<std::pair<Word, Word>> ended_awake_;  // Ranges that the sandbox has yet to protect.
  std::uint64_t bytes_awake_ = 0;
  std::uint64_t bytes_resident_ = 0;
  std::atomic<bool> has_any_ = false;
  std::atomic<bool> any_drowsy_ = false;
  std::uint64_t crossings_ = 0;
  std::uint64_t dozes_ = 0;
};

}  // namespace cheri_jni::binary
