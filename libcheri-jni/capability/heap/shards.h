// The caches of a heap's free blocks, each with a lock. A heap has one until two threads meet in it.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

#include "libcheri-jni/capability/heap/instance_table.h"
#include "libcheri-jni/capability/heap/spin_lock.h"

namespace cheri_jni::capability {

struct alignas(64) Shard {
  // Only with the lock, but other threads add the counts up without it.
  void count_cached(std::uint64_t change) {
    cached.store(cached.load(std::memory_order_relaxed) + change, std::memory_order_relaxed);
  }

  SpinLock mutex;
  std::uint8_t number = 0;
  std::atomic<std::uint64_t> cached = 0;  // In bytes, as is the next.
  std::uint64_t freed = 0;                // Since the counts were last added up.
  std::array<std::uint32_t, kSizeClassCount> first_cached{};
};

class Shards {
 public:
  [[nodiscard]] std::uint8_t size() const { return size_.load(std::memory_order_acquire); }
  Shard& operator[](std::uint8_t number) { return number == 0 ? first_ : (*others_)[number - 1]; }

  // With all of them locked. The new ones start locked too.
  void split() {
    if (size() == 1) {
      others_ = std::make_unique<std::array<Shard, kMostShards - 1>>();
      for (std::uint8_t number = 1; number < kMostShards; ++number) {
        (*this)[number].number = number;
        (*this)[number].mutex.lock();
      }
      size_.store(kMostShards, std::memory_order_release);
    }
  }

  // The calling thread's, until it moves on to the next.
  Shard& own() { return (*this)[turn_ & (size() - 1)]; }
  static void move_on() { ++turn_; }

  // All of them, in order.
  void lock() {
    first_.mutex.lock();
    is_all_wanted_.store(true, std::memory_order_relaxed);
    for (std::uint8_t number = 1; number < size(); ++number) {
      (*this)[number].mutex.lock();
    }
  }
  void unlock() {
    for (std::uint8_t number = 1; number < size(); ++number) {
      (*this)[number].mutex.unlock();
    }
    is_all_wanted_.store(false, std::memory_order_relaxed);
    first_.mutex.unlock();
  }

  // If so, a thread gains nothing by trying another.
  [[nodiscard]] bool is_all_wanted() const { return is_all_wanted_.load(std::memory_order_relaxed); }

  [[nodiscard]] std::uint64_t cached() {
    std::uint64_t total = 0;
    for (std::uint8_t number = 0; number < size(); ++number) {
      total += (*this)[number].cached.load(std::memory_order_relaxed);
    }
    return total;
  }

 private:
  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local std::uint8_t turn_ = 0;

  std::atomic<std::uint8_t> size_ = 1;
  std::atomic<bool> is_all_wanted_ = false;
  std::unique_ptr<std::array<Shard, kMostShards - 1>> others_;
  Shard first_;
};

}  // namespace cheri_jni::capability
