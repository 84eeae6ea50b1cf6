// In place of std::call_once. An exception would leave that through the C library, which calls the system's unwinder.
// Ours is linked in, and the two together abort the process.
#pragma once

#include <atomic>
#include <mutex>

namespace cheri_jni {

class Once {
 public:
  // Runs the action unless one has returned already. Other threads wait for it, and the next tries again if it throws.
  template <typename Action>
  void run(const Action& action) {
    if (is_done_.load(std::memory_order_acquire)) {
      return;
    }
    const std::lock_guard lock(mutex_);
    if (!is_done_.load(std::memory_order_relaxed)) {
      action();
      is_done_.store(true, std::memory_order_release);
    }
  }

 private:
  std::atomic<bool> is_done_ = false;
  std::mutex mutex_;
};

}  // namespace cheri_jni
