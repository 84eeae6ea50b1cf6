// Read-write locks. Readers go first, as in glibc, so that a thread may take a read lock twice.
#include <pthread.h>

#include "sandbox-classes/libc/wait.h"

static const unsigned WRITER = UINT_MAX;  // Any other number of holders counts readers.

// On failure, `holders` is what stood in the way.
static bool try_take(pthread_rwlock_t* lock, bool writing, unsigned* holders) {
  *holders = __atomic_load_n(&lock->__holders, __ATOMIC_RELAXED);
  while (writing ? *holders == 0 : *holders < WRITER - 1) {
    const unsigned next = writing ? WRITER : *holders + 1;
    if (__atomic_compare_exchange_n(&lock->__holders, holders, next, true, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
      return true;
    }
  }
  return false;
}

static int take(pthread_rwlock_t* lock, bool writing) {
  for (unsigned holders = 0; !try_take(lock, writing, &holders);) {
    __atomic_fetch_add(&lock->__waiters, 1, __ATOMIC_SEQ_CST);
    wait_on(&lock->__holders, holders, CLOCK_REALTIME, NULL);
    __atomic_fetch_sub(&lock->__waiters, 1, __ATOMIC_SEQ_CST);
  }
  return 0;
}

int pthread_rwlock_init(pthread_rwlock_t* lock, const pthread_rwlockattr_t* attributes) {
  *lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
  return 0;
}

int pthread_rwlock_destroy(pthread_rwlock_t* lock) { return 0; }
int pthread_rwlock_rdlock(pthread_rwlock_t* lock) { return take(lock, false); }
int pthread_rwlock_wrlock(pthread_rwlock_t* lock) { return take(lock, true); }
int pthread_rwlock_tryrdlock(pthread_rwlock_t* lock) { return try_take(lock, false, &(unsigned){0}) ? 0 : EBUSY; }
int pthread_rwlock_trywrlock(pthread_rwlock_t* lock) { return try_take(lock, true, &(unsigned){0}) ? 0 : EBUSY; }

int pthread_rwlock_unlock(pthread_rwlock_t* lock) {
  const unsigned mine = __atomic_load_n(&lock->__holders, __ATOMIC_RELAXED) == WRITER ? WRITER : 1;
  if (__atomic_sub_fetch(&lock->__holders, mine, __ATOMIC_SEQ_CST) == 0 &&
      __atomic_load_n(&lock->__waiters, __ATOMIC_SEQ_CST) != 0) {
    wake(&lock->__holders, INT_MAX);
  }
  return 0;
}
