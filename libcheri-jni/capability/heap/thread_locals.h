// Each thread's copies of one instance's thread-local variables.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>

#include "libcheri-jni/capability/heap/heap.h"
#include "libcheri-jni/capability/threads/thread.h"

namespace cheri_jni::capability {

// A variable is known by the pointer to its initial value. A dead thread's copies are freed when a new thread with the
// same Thread first asks for one, so their number follows the threads alive at once.
class ThreadLocals {
 public:
  // Zero if the thread has no copy yet.
  Word find(Thread& thread, Word initial_value, Heap& heap) {
    const Thread::CachedThreadLocal& cached = cache_for(thread, initial_value);
    return cached.life == life_.load(std::memory_order_relaxed) && cached.initial_value == initial_value
               ? cached.copy
               : find_slowly(thread, initial_value, heap);
  }

  void add(Thread& thread, Word initial_value, Word copy);

  // With no call in progress.
  void clear() {
    life_.store(kUnused, std::memory_order_relaxed);
    copies_.clear();
  }

 private:
  struct Copies {
    std::uint64_t thread_identity = 0;
    std::map<Word, Word> by_initial_value;
  };

  static constexpr std::uint64_t kUnused = ~std::uint64_t{0};

  static Thread::CachedThreadLocal& cache_for(Thread& thread, Word initial_value) {
    // In either format, neighbouring slots differ in this.
    const Word mixed = abi::kPointers.slot_of(initial_value) + abi::kVersion1Pointers.slot_of(initial_value);
    return thread.thread_locals[mixed % thread.thread_locals.size()];
  }

  Word find_slowly(Thread& thread, Word initial_value, Heap& heap);

  std::atomic<std::uint64_t> life_ = kUnused;  // Differs for each instance, and after each `clear`.
  std::mutex mutex_;                           // For the outer map: each thread has its Copies to itself.
  std::map<const Thread*, Copies> copies_;
};

}  // namespace cheri_jni::capability
