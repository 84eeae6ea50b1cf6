// Waits that another thread can end.
#pragma once

#include <poll.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "libcheri-jni/system/core/call_error.h"

namespace cheri_jni::system_calls {

// Throws EINVAL if `time` is not valid. A century or more counts as a century, so that two can be added.
std::chrono::nanoseconds duration_of(const timespec& time);
timespec timespec_of(std::chrono::nanoseconds duration);

// A signal whose handler does nothing, and restarts no call. Zero if none is free, and then the second throws EINTR.
int wake_up_signal();
void unblock_wake_up_signal();

// While what this points to is true, the thread's waits throw EINTR. Whoever sets that must also signal the thread.
extern thread_local constinit const std::atomic<bool>* interruption;

// Thread-safe. Once cancelled, every wait throws EINTR.
class Cancellation {
 public:
  using Timeout = std::optional<std::chrono::nanoseconds>;

  // Signals each thread that waits, until none does.
  void cancel();
  void check() const;
  void check_ignoring_interruption() const { require(!cancelled_, EINTR); }

  // Makes a system call that may block, and gives its result or throws its errno. No other signal ends it.
  template <typename Call>
  auto blocking(const Call& call) {
    const Waiter waiter(*this);
    while (true) {
      check();
      if (const auto result = call(); result >= 0) {
        return result;
      }
      require(errno == EINTR, errno);
    }
  }

  // The same for a call that takes the time that is left, or null.
  template <typename Call>
  auto blocking_for(Timeout timeout, const Call& call) {
    const auto end = std::chrono::steady_clock::now() + timeout.value_or(std::chrono::nanoseconds(0));
    return blocking([&] {
      const timespec left = timespec_of(end - std::chrono::steady_clock::now());
      return call(timeout ? &left : nullptr);
    });
  }

  int poll(std::span<pollfd> descriptors, Timeout timeout);
  void sleep(std::chrono::nanoseconds duration) { poll({}, duration); }

 private:
  class Waiter {
   public:
    explicit Waiter(Cancellation& owner);
    Waiter(const Waiter&) = delete;
    Waiter& operator=(const Waiter&) = delete;
    ~Waiter();

   private:
    Cancellation& owner_;
  };

  std::atomic<bool> cancelled_ = false;
  std::mutex mutex_;
  std::vector<pthread_t> waiters_;
};

}  // namespace cheri_jni::system_calls
