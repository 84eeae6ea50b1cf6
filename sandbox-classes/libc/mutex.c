// Mutexes and condition variables, and the C library's own locks.
#include <pthread.h>

#include "sandbox-classes/libc/wait.h"

enum { FREE, HELD, CONTENDED };

static bool try_acquire(_LOCK_T* lock) {
  unsigned expected = FREE;
  return __atomic_compare_exchange_n(&lock->__state, &expected, HELD, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static inline bool acquire(_LOCK_T* lock, const struct timespec* deadline) {
  if (try_acquire(lock)) {
    return true;
  }
  while (__atomic_exchange_n(&lock->__state, CONTENDED, __ATOMIC_ACQUIRE) != FREE) {
    if (!wait_on(&lock->__state, CONTENDED, CLOCK_REALTIME, deadline)) {
      return false;
    }
  }
  return true;
}

static void release(_LOCK_T* lock) {
  if (__atomic_exchange_n(&lock->__state, FREE, __ATOMIC_RELEASE) == CONTENDED) {
    wake(&lock->__state, 1);
  }
}

// Only a thread itself ever stores its identity, so this is exact without holding the lock.
static bool is_owner(const _LOCK_T* lock, pthread_t thread) {
  return __atomic_load_n(&lock->__owner, __ATOMIC_RELAXED) == thread;
}

static void enter(_LOCK_T* lock, pthread_t thread) {
  __atomic_store_n(&lock->__owner, thread, __ATOMIC_RELAXED);
  ++lock->__depth;
}

// Not inlined: stdio takes a lock in a hundred places.
__attribute__((noinline)) void __cheri_jni_lock(_LOCK_T* lock) {
  const pthread_t self = pthread_self();
  if (!is_owner(lock, self)) {
    acquire(lock, NULL);
  }
  enter(lock, self);
}

int __cheri_jni_try_lock(_LOCK_T* lock) {
  const pthread_t self = pthread_self();
  if (!is_owner(lock, self) && !try_acquire(lock)) {
    return EBUSY;
  }
  enter(lock, self);
  return 0;
}

__attribute__((noinline)) void __cheri_jni_unlock(_LOCK_T* lock) {
  if (--lock->__depth == 0) {
    __atomic_store_n(&lock->__owner, 0, __ATOMIC_RELAXED);
    release(lock);
  }
}

int pthread_mutexattr_init(pthread_mutexattr_t* attributes) { return attributes->__value = 0; }
int pthread_mutexattr_destroy(pthread_mutexattr_t* attributes) { return 0; }

int pthread_mutexattr_gettype(const pthread_mutexattr_t* attributes, int* type) {
  *type = attributes->__value;
  return 0;
}

int pthread_mutexattr_settype(pthread_mutexattr_t* attributes, int type) {
  if (type < PTHREAD_MUTEX_NORMAL || type > PTHREAD_MUTEX_ERRORCHECK) {
    return EINVAL;
  }
  attributes->__value = type;
  return 0;
}

int pthread_mutex_init(pthread_mutex_t* mutex, const pthread_mutexattr_t* attributes) {
  *mutex = (pthread_mutex_t){.__type = attributes != NULL ? attributes->__value : PTHREAD_MUTEX_NORMAL};
  return 0;
}

int pthread_mutex_destroy(pthread_mutex_t* mutex) {
  return __atomic_load_n(&mutex->__lock.__state, __ATOMIC_RELAXED) == FREE ? 0 : EBUSY;
}

// A normal mutex records no owner, so without contention it never calls the host.
static inline int lock_mutex(pthread_mutex_t* mutex, const struct timespec* deadline) {
  if (mutex->__type == PTHREAD_MUTEX_NORMAL) {
    return acquire(&mutex->__lock, deadline) ? 0 : ETIMEDOUT;
  }
  const pthread_t self = pthread_self();
  if (is_owner(&mutex->__lock, self)) {
    if (mutex->__type == PTHREAD_MUTEX_ERRORCHECK) {
      return EDEADLK;
    }
  } else if (!acquire(&mutex->__lock, deadline)) {
    return ETIMEDOUT;
  }
  enter(&mutex->__lock, self);
  return 0;
}

int pthread_mutex_lock(pthread_mutex_t* mutex) { return lock_mutex(mutex, NULL); }
int pthread_mutex_timedlock(pthread_mutex_t* mutex, const struct timespec* deadline) {
  return lock_mutex(mutex, deadline);
}

int pthread_mutex_trylock(pthread_mutex_t* mutex) {
  if (mutex->__type == PTHREAD_MUTEX_RECURSIVE) {
    return __cheri_jni_try_lock(&mutex->__lock);
  }
  if (!try_acquire(&mutex->__lock)) {
    return EBUSY;
  }
  if (mutex->__type == PTHREAD_MUTEX_ERRORCHECK) {
    enter(&mutex->__lock, pthread_self());
  }
  return 0;
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) {
  if (mutex->__type == PTHREAD_MUTEX_NORMAL) {
    release(&mutex->__lock);
    return 0;
  }
  if (!is_owner(&mutex->__lock, pthread_self())) {
    return EPERM;
  }
  __cheri_jni_unlock(&mutex->__lock);
  return 0;
}

int pthread_condattr_init(pthread_condattr_t* attributes) { return attributes->__value = CLOCK_REALTIME; }
int pthread_condattr_destroy(pthread_condattr_t* attributes) { return 0; }

int pthread_condattr_setclock(pthread_condattr_t* attributes, clockid_t clock) {
  if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC) {
    return EINVAL;
  }
  attributes->__value = clock;
  return 0;
}

int pthread_cond_init(pthread_cond_t* condition, const pthread_condattr_t* attributes) {
  *condition = (pthread_cond_t){.__clock = attributes != NULL ? attributes->__value : CLOCK_REALTIME};
  return 0;
}

// POSIX lets a program free a condition variable just after a broadcast, while the woken are still leaving it.
int pthread_cond_destroy(pthread_cond_t* condition) {
  while (__atomic_load_n(&condition->__waiters, __ATOMIC_ACQUIRE) != 0) {
    sched_yield();
  }
  return 0;
}

// A signal that comes after the mutex is released changes the sequence, so the wait cannot miss it.
int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const struct timespec* deadline) {
  __atomic_fetch_add(&condition->__waiters, 1, __ATOMIC_SEQ_CST);
  const unsigned sequence = __atomic_load_n(&condition->__sequence, __ATOMIC_SEQ_CST);
  const int error = pthread_mutex_unlock(mutex);
  const bool in_time = error != 0 || wait_on(&condition->__sequence, sequence, condition->__clock, deadline);
  __atomic_fetch_sub(&condition->__waiters, 1, __ATOMIC_SEQ_CST);
  if (error != 0) {
    return error;
  }
  pthread_mutex_lock(mutex);
  return in_time ? 0 : ETIMEDOUT;
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return pthread_cond_timedwait(condition, mutex, NULL);
}

static int notify(pthread_cond_t* condition, int count) {
  if (__atomic_load_n(&condition->__waiters, __ATOMIC_SEQ_CST) != 0) {
    __atomic_fetch_add(&condition->__sequence, 1, __ATOMIC_SEQ_CST);
    wake(&condition->__sequence, count);
  }
  return 0;
}

int pthread_cond_signal(pthread_cond_t* condition) { return notify(condition, 1); }
int pthread_cond_broadcast(pthread_cond_t* condition) { return notify(condition, INT_MAX); }
