// Lends memory that the JVM goes on using. Its pages hold other things too, so the sandbox gets a copy: a shadow copy.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "libcheri-jni/binary/loans/loans.h"

namespace cheri_jni::binary {

// Keeps part of a loan equal to the JVM's memory. A third, private copy records what both sides last agreed on. Only
// bytes that differ from it are carried across, so threads on the two sides can write different parts of one buffer.
// One thread uses it at a time. Throws Fault.
class Chunk {
 public:
  // `offset` and `size` lie within the loan, whose counterpart starts at `original`. Both outlive the chunk.
  Chunk(const Loan& loan, std::byte* original, std::size_t offset, std::size_t size);

  [[nodiscard]] std::size_t size() const { return original_.size(); }

  void sync_to_guest();
  void sync_to_host();

  // As its last use: frees the pages that hold nothing else.
  void discard_copy() const;

 private:
  void touch_original(const std::function<void()>& access) const;

  const Loan& loan_;
  const std::span<std::byte> original_;
  const SharedBytes copy_;
  const std::unique_ptr<std::byte[]> agreed_;
};

// Changes are carried across whenever the turn passes between Java and the library. Libraries keep a buffer's address
// for as long as they like, so doing that for all that was ever lent would make each call slower than the last. Instead
// a shadow copy is cut into chunks, which are inactive, and so inaccessible, until the sandbox touches them. One is
// deactivated once carrying it has cost about as much as activating it.
//
// A sandbox that lies about any of this sees old bytes, or loses its writes. Addresses here are those that it was
// given. Thread-safe, and never waits for the sandbox with its lock held. Throws Fault.
class ShadowCopies {
 public:
  explicit ShadowCopies(std::uint64_t memory_limit) : memory_limit_(memory_limit) {}

  // Gives the sandbox's pointer. `keep_alive` keeps the original mapped.
  Word add(std::shared_ptr<Loan> loan, std::byte* original, std::shared_ptr<void> keep_alive);
  void remove(Word pointer);

  ActivePages activate(GuestPointer pointer, GuestInteger<Word> wanted, bool is_write);

  // `protect` asks the sandbox to make a range inaccessible, and gives its answer.
  void deactivate(const std::function<bool(Word address, Word size, bool even_if_in_use)>& protect);

  [[nodiscard]] bool has_any() const { return has_any_.load(std::memory_order_acquire); }
  void sync_to_guest();
  void sync_to_host() {
    if (has_any()) {
      sync_all(&Chunk::sync_to_host);
    }
  }

 private:
  // What is remembered of a chunk while it is inactive.
  struct History {
    std::int64_t allowance = 0;        // How many bytes to carry before it is deactivated.
    std::uint64_t deactivated_at = 0;  // By `crossings_`.
    std::size_t resident = 0;          // How many bytes it keeps in the shared file.
  };

  struct ShadowCopy {
    std::shared_ptr<Loan> loan;
    std::byte* original;
    std::shared_ptr<void> keep_alive;
    Word first_page;
    std::unordered_map<Word, History> histories;
  };

  struct ActiveChunk {
    ActiveChunk(ShadowCopy& shadow, Word address, Word end_address);
    Word end;
    Chunk chunk;
    History& history;
    std::int64_t credit = 0;
    std::uint64_t round = 0;  // The `deactivate` that has chosen it, unless it was activated since.
  };

  void activate_chunk(ShadowCopy& shadow, Word address, Word end);
  void sync_all(void (Chunk::*carry)());
  void finish_deactivating(Word address, Word end, std::uint64_t round, bool is_protected);

  const std::uint64_t memory_limit_;
  std::mutex mutex_;
  std::map<Word, ShadowCopy> copies_;  // By where their slot ends.
  std::map<Word, ActiveChunk> active_;
  std::vector<std::pair<Word, Word>> ended_active_;  // Ranges that the sandbox has yet to protect.
  std::uint64_t bytes_active_ = 0;
  std::uint64_t bytes_resident_ = 0;
  std::atomic<bool> has_any_ = false;
  std::atomic<bool> any_out_of_credit_ = false;
  std::uint64_t crossings_ = 0;
  std::uint64_t rounds_ = 0;
};

}  // namespace cheri_jni::binary
