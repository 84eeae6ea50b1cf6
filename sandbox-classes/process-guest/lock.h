// A lock for signal handlers. Its holder keeps asynchronous signals blocked, so no handler waits for its own thread.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>

#include "sandbox-classes/process-guest/host.h"

enum { UNLOCKED, LOCKED, AWAITED };

static inline uint32_t* take_lock(uint32_t* lock) {
  uint32_t seen = UNLOCKED;
  if (!__atomic_compare_exchange_n(lock, &seen, LOCKED, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
    while (__atomic_exchange_n(lock, AWAITED, __ATOMIC_ACQUIRE) != UNLOCKED) {
      GATE(SYS_futex, lock, FUTEX_WAIT_PRIVATE, AWAITED);
    }
  }
  return lock;
}

static inline void release_lock(uint32_t* const* held) {
  if (__atomic_exchange_n(*held, UNLOCKED, __ATOMIC_RELEASE) == AWAITED) {
    GATE(SYS_futex, *held, FUTEX_WAKE_PRIVATE, 1);
  }
}

#define HOLD_UNTIL_RETURN(lock) __attribute__((cleanup(release_lock), unused)) uint32_t* const held = take_lock(&(lock))
