// Waits that another thread can end.
#pragma once

#include <poll.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <span>

#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni::system_calls {

// Throws EINVAL if `time` is not valid. A century or more counts as a century, so that two can be added.
std::chrono::nanoseconds duration_of(const timespec& time);

// Thread-safe. Once cancelled, every wait throws EINTR.
class Cancellation {
 public:
  using Timeout = std::optional<std::chrono::nanoseconds>;

  void cancel();
  void check() const;

  // As poll(2), except that a signal does not end it.
  int poll(std::span<pollfd> descriptors, Timeout timeout);

  // False if the time ran out.
  bool wait_until_ready(int descriptor, short events, Timeout timeout = std::nullopt);
  void sleep(std::chrono::nanoseconds duration) { poll({}, duration); }

 private:
  int event();

  std::atomic<bool> cancelled_ = false;
  std::mutex mutex_;
  Descriptor event_;  // Made at the first wait, as most instances never wait.
};

}  // namespace cheri_jni::system_calls
