// A lock for sections that nearly always last nanoseconds.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "libcheri-jni/arch/spin.h"

namespace cheri_jni::capability {

// Polls at first eagerly, then without using the processor.
template <typename Condition>
[[gnu::noinline]] void wait_until(const Condition& is_met) {
  constexpr unsigned kSpins = 64;
  constexpr unsigned kYields = 16;
  for (unsigned attempts = 0; !is_met(); ++attempts) {
    if (attempts < kSpins) {
      cheri_jni_pause();
    } else if (attempts < kSpins + kYields) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
}

// With std::mutex, locking is a third of the cost of malloc and free. Unlocking this one is a plain store.
class SpinLock {
 public:
  void lock() {
    if (!try_lock()) [[unlikely]] {
      wait_until([this] { return !is_locked_.load(std::memory_order_relaxed) && try_lock(); });
    }
  }
  bool try_lock() { return !is_locked_.exchange(true, std::memory_order_acquire); }
  void unlock() { is_locked_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_locked_ = false;
};

}  // namespace cheri_jni::capability
