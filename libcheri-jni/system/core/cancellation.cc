#include "libcheri-jni/system/core/cancellation.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <vector>

namespace cheri_jni::system_calls {

std::chrono::nanoseconds duration_of(const timespec& time) {
  constexpr time_t kCentury = 3'155'760'000;
  require(time.tv_sec >= 0 && time.tv_nsec >= 0 && time.tv_nsec < std::nano::den, EINVAL);
  return std::chrono::seconds(std::min(time.tv_sec, kCentury)) + std::chrono::nanoseconds(time.tv_nsec);
}

void Cancellation::cancel() {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  if (const auto event = event_.lock()) {
    eventfd_write(event->get(), 1);
  }
}

void Cancellation::check() const { require(!cancelled_, EINTR); }

// Null if sandboxes have used up their descriptors.
std::shared_ptr<OpenFile> Cancellation::event() {
  const std::lock_guard lock(mutex_);
  check();
  auto event = event_.lock();
  if (event == nullptr) {
    try {
      event_ = event = std::make_shared<OpenFile>(Descriptor(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))), false);
    } catch (const CallError&) {
      return nullptr;
    }
  }
  return event;
}

int Cancellation::poll(std::span<pollfd> descriptors, Timeout timeout) {
  using std::chrono::nanoseconds;
  const nanoseconds duration = timeout.value_or(nanoseconds::max());
  const auto wake_up = duration > nanoseconds(0) ? event() : nullptr;
  // With nothing to wake it, a wait looks up now and then.
  const nanoseconds longest_step = wake_up != nullptr ? nanoseconds::max() : std::chrono::milliseconds(10);
  std::vector<pollfd> all(descriptors.begin(), descriptors.end());
  all.push_back({wake_up != nullptr ? wake_up->get() : -1, POLLIN, 0});
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    const nanoseconds elapsed = std::chrono::steady_clock::now() - start;
    const nanoseconds left = duration > elapsed ? duration - elapsed : nanoseconds(0);
    const std::int64_t step = std::min(left, longest_step).count();
    const timespec limit{step / std::nano::den, step % std::nano::den};
    const int ready = ppoll(all.data(), all.size(), &limit, nullptr);
    check();
    if (ready > 0 || (ready == 0 && left <= longest_step)) {
      std::copy(all.begin(), all.end() - 1, descriptors.begin());
      return ready;
    }
    require(ready == 0 || errno == EINTR, errno);
  }
}

bool Cancellation::wait_until_ready(int descriptor, short events, Timeout timeout) {
  pollfd one{descriptor, events, 0};
  return poll({&one, 1}, timeout) > 0;
}

Cancellation::Timeout socket_timeout(int descriptor, int option) {
  timeval time{};
  socklen_t length = sizeof time;
  if (getsockopt(descriptor, SOL_SOCKET, option, &time, &length) != 0 || (time.tv_sec == 0 && time.tv_usec == 0)) {
    return std::nullopt;
  }
  return duration_of({time.tv_sec, time.tv_usec * 1000});
}

}  // namespace cheri_jni::system_calls
