#include "libcheri-jni/system/cancellation.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <vector>

#include "libcheri-jni/system/caller.h"

namespace cheri_jni::system_calls {

std::chrono::nanoseconds duration_of(const timespec& time) {
  constexpr time_t kCentury = 3'155'760'000;
  require(time.tv_sec >= 0 && time.tv_nsec >= 0 && time.tv_nsec < std::nano::den, EINVAL);
  return std::chrono::seconds(std::min(time.tv_sec, kCentury)) + std::chrono::nanoseconds(time.tv_nsec);
}

void Cancellation::cancel() {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  if (event_.is_open()) {
    eventfd_write(event_.get(), 1);
  }
}

void Cancellation::check() const { require(!cancelled_, EINTR); }

int Cancellation::event() {
  const std::lock_guard lock(mutex_);
  check();
  if (!event_.is_open()) {
    event_ = Descriptor(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)));
  }
  return event_.get();
}

int Cancellation::poll(std::span<pollfd> descriptors, Timeout timeout) {
  using std::chrono::nanoseconds;
  std::vector<pollfd> all(descriptors.begin(), descriptors.end());
  all.push_back({event(), POLLIN, 0});
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    const nanoseconds elapsed = std::chrono::steady_clock::now() - start;
    const std::int64_t left = std::max(timeout.value_or(elapsed) - elapsed, nanoseconds(0)).count();
    const timespec limit{left / std::nano::den, left % std::nano::den};
    const int ready = ppoll(all.data(), all.size(), timeout ? &limit : nullptr, nullptr);
    check();
    if (ready >= 0) {
      std::copy(all.begin(), all.end() - 1, descriptors.begin());
      return ready;
    }
    require(errno == EINTR, errno);
  }
}

bool Cancellation::wait_until_ready(int descriptor, short events, Timeout timeout) {
  pollfd one{descriptor, events, 0};
  return poll({&one, 1}, timeout) > 0;
}

}  // namespace cheri_jni::system_calls
