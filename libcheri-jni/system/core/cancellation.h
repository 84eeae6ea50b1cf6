// Waits that another thread can end.
#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "libcheri-jni/system/core/call_error.h"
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

// The socket's SO_RCVTIMEO or SO_SNDTIMEO. Nothing if it has none, or is not a socket.
Cancellation::Timeout socket_timeout(int descriptor, int option);

// Repeats a call on a non-blocking descriptor until it no longer fails with EAGAIN, if `blocks`. Within a wait.
template <typename Attempt>
auto retry_when_ready(Cancellation& cancellation, int descriptor, short events, bool blocks, const Attempt& attempt) {
  while (true) {
    const auto result = attempt();
    if (result >= 0) {
      return result;
    }
    require(errno == EINTR || (errno == EAGAIN && blocks), errno);
    const auto timeout = socket_timeout(descriptor, events == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO);
    require(cancellation.wait_until_ready(descriptor, events, timeout), EAGAIN);
  }
}

}  // namespace cheri_jni::system_calls
