// Whether there is a core to spin on.
#pragma once

#include <atomic>

namespace cheri_jni::binary::process {

// Counts the JVM's threads that are inside any process sandbox. Each takes two cores if it spins.
class BusyThread {
 public:
  BusyThread() {
    if (depth_++ == 0) {
      threads_.fetch_add(1, std::memory_order_relaxed);
    }
  }
  BusyThread(const BusyThread&) = delete;
  BusyThread& operator=(const BusyThread&) = delete;
  ~BusyThread() {
    if (--depth_ == 0) {
      threads_.fetch_sub(1, std::memory_order_relaxed);
    }
  }

  [[nodiscard]] static bool are_too_many() {
    static const unsigned cores = count_cores();
    return 2 * threads_.load(std::memory_order_relaxed) > cores;
  }

  // That this process may run on.
  [[nodiscard]] static unsigned count_cores();

 private:
  static inline std::atomic<unsigned> threads_ = 0;
  static inline thread_local unsigned depth_ = 0;
};

// Whether, within the last millisecond or so, this process's cores and CPU quota would have served every runnable
// thread of the machine. So in a small container on a busy host, it errs towards no.
[[nodiscard]] bool has_free_core();

}  // namespace cheri_jni::binary::process
