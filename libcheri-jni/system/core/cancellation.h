// Waits that another thread can end.
#pragma once

#include <poll.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "libcheri-jni/system/core/open_file.h"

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
  std::shared_ptr<OpenFile> event();

  std::atomic<bool> cancelled_ = false;
  std::mutex mutex_;
  std::weak_ptr<OpenFile> event_;  // Owned by the waits in progress: there can be more instances than descriptors.
};

}  // namespace cheri_jni::system_calls
