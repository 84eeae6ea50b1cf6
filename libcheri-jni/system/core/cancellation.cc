#include "libcheri-jni/system/core/cancellation.h"

#include <algorithm>
#include <csignal>
#include <thread>

#include "libcheri-jni/support/c_library.h"

namespace cheri_jni::system_calls {

// The JDK has SIGRTMAX - 2, for the same purpose, and applications count up from SIGRTMIN.
int wake_up_signal() {
  static const int chosen = [] {
    for (int signal = SIGRTMAX - 8; signal >= SIGRTMIN; --signal) {
      struct sigaction action{};
      if (CLibrary::get().set_signal_action(signal, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) {
        action.sa_handler = [](int) {};
        action.sa_flags = SA_ONSTACK;
        CLibrary::get().set_signal_action(signal, &action, nullptr);
        return signal;
      }
    }
    return 0;
  }();
  return chosen;
}

thread_local constinit const std::atomic<bool>* interruption = nullptr;

std::chrono::nanoseconds duration_of(const timespec& time) {
  constexpr time_t kCentury = 3'155'760'000;
  require(time.tv_sec >= 0 && time.tv_nsec >= 0 && time.tv_nsec < std::nano::den, EINVAL);
  return std::chrono::seconds(std::min(time.tv_sec, kCentury)) + std::chrono::nanoseconds(time.tv_nsec);
}

timespec timespec_of(std::chrono::nanoseconds duration) {
  const std::int64_t count = std::max<std::int64_t>(duration.count(), 0);
  return {count / std::nano::den, count % std::nano::den};
}

void unblock_wake_up_signal() {
  if (thread_local bool is_unblocked = false; !is_unblocked) {
    if (wake_up_signal() == 0) {
      refuse("wait while every real-time signal is taken in the JVM", EINTR);
    }
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, wake_up_signal());
    is_unblocked = pthread_sigmask(SIG_UNBLOCK, &wanted, nullptr) == 0;
  }
}

Cancellation::Waiter::Waiter(Cancellation& owner) : owner_(owner) {
  unblock_wake_up_signal();
  const std::lock_guard lock(owner_.mutex_);
  owner_.waiters_.push_back(pthread_self());
}

Cancellation::Waiter::~Waiter() {
  const std::lock_guard lock(owner_.mutex_);
  std::erase(owner_.waiters_, pthread_self());
}

// Repeatedly, as a thread may have been just about to block. One that a disk holds up is not waited for long.
void Cancellation::cancel() {
  cancelled_ = true;
  std::unique_lock lock(mutex_);
  for (std::chrono::microseconds pause(50); !waiters_.empty() && pause < std::chrono::seconds(2); pause *= 2) {
    for (const pthread_t waiter : waiters_) {
      pthread_kill(waiter, wake_up_signal());
    }
    lock.unlock();
    std::this_thread::sleep_for(pause);
    lock.lock();
  }
}

void Cancellation::check() const { require(!cancelled_ && (interruption == nullptr || !*interruption), EINTR); }

int Cancellation::poll(std::span<pollfd> descriptors, Timeout timeout) {
  return blocking_for(
      timeout, [&](const timespec* left) { return ppoll(descriptors.data(), descriptors.size(), left, nullptr); });
}

}  // namespace cheri_jni::system_calls
