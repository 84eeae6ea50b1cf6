// Futexes for one instance's threads.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>

#include "libcheri-jni/guest.h"

namespace cheri_jni::capability {

// The kernel's futexes will not do, because ending the instance must wake every waiter, whatever its word holds.
class WaitQueue {
 public:
  // Sleeps if the 32 bits at `pointer` hold `expected`, for good if `nanoseconds` is negative. `key` is the same for
  // all pointers to those bits. Says whether the time ran out.
  bool wait(Guest& guest, Host& host, GuestPointer pointer, const void* key, std::uint32_t expected,
            std::int64_t nanoseconds);

  // Says how many it woke.
  std::uint64_t wake(const void* key, std::uint64_t count);

  // Ends every wait, now and later.
  void cancel();

 private:
  struct Waiter {
    const void* key = nullptr;
    bool is_woken = false;
    std::condition_variable changed;
  };

  std::mutex mutex_;
  std::list<Waiter> waiters_;
  bool is_cancelled_ = false;
};

}  // namespace cheri_jni::capability
