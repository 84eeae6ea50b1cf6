#include "libcheri-jni/capability/services/wait_queue.h"

#include <chrono>

namespace cheri_jni::capability {

bool WaitQueue::wait(Guest& guest, Host& host, GuestPointer pointer, const void* key, std::uint32_t expected,
                     std::int64_t nanoseconds) {
  constexpr std::int64_t kForGood = std::int64_t{1} << 62;  // Adding more to the clock could overflow.

  // A waker changes the word and then takes the lock, so either we see the change or it finds us queued.
  std::unique_lock lock(mutex_);
  std::uint32_t value = 0;
  guest.read(pointer, std::as_writable_bytes(std::span(&value, 1)));
  if (value != expected) {
    return false;
  }
  const auto waiter = waiters_.emplace(waiters_.end());
  waiter->key = key;
  lock.unlock();

  try {
    host.before_wait(guest);
  } catch (...) {
    lock.lock();
    waiters_.erase(waiter);
    throw;
  }
  lock.lock();
  const std::chrono::nanoseconds patience(nanoseconds < 0 ? kForGood : std::min(nanoseconds, kForGood));
  const bool is_woken = waiter->changed.wait_for(lock, patience, [&] { return waiter->is_woken || is_cancelled_; });
  waiters_.erase(waiter);
  lock.unlock();
  host.after_wait(guest);
  return !is_woken;
}

std::uint64_t WaitQueue::wake(const void* key, std::uint64_t count) {
  const std::scoped_lock lock(mutex_);
  std::uint64_t woken = 0;
  for (auto waiter = waiters_.begin(); waiter != waiters_.end() && woken < count; ++waiter) {
    if (waiter->key == key && !waiter->is_woken) {
      waiter->is_woken = true;
      waiter->changed.notify_one();
      ++woken;
    }
  }
  return woken;
}

void WaitQueue::cancel() {
  const std::scoped_lock lock(mutex_);
  is_cancelled_ = true;
  for (Waiter& waiter : waiters_) {
    waiter.changed.notify_one();
  }
}

}  // namespace cheri_jni::capability
