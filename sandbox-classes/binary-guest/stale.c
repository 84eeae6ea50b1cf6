#include "sandbox-classes/binary-guest/stale.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <threads.h>

#include "sandbox-classes/binary-guest/crash.h"
#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/binary-guest/trace.h"

static _Thread_local struct recovery_point* innermost;
static _Thread_local int locks_held;

void enter_recovery(struct recovery_point* recovery) {
  recovery->outer = innermost;
  recovery->locks_held = locks_held;
  innermost = recovery;
}

void leave_recovery(const struct recovery_point* recovery) { innermost = recovery->outer; }

// Functions such as fwrite and pthread_once hold locks of their own while they call others. free, memcpy and strlen are
// a single frame, the innermost.
static bool is_deep_in_c_library(const struct cheri_jni_trace* trace) {
  for (uint32_t frame = 1; frame < trace->depth; ++frame) {
    if (strncmp(trace->frames[frame].place, "libc.so", strlen("libc.so")) == 0) {
      return true;
    }
  }
  return false;
}

void abandon_call_if_stale(uint64_t address, ucontext_t* context) {
  struct recovery_point* recovery = innermost;
  if (recovery == NULL || recovery->locks_held != locks_held || is_dying() || !cheri_jni_is_stale(&layout, address)) {
    return;
  }
  innermost = NULL;
  ucontext_t copy = *context;
  record_trace(&own_channel->trace, &copy);
  if (is_deep_in_c_library(&own_channel->trace)) {
    return;
  }
  recovery->address = address;
  _longjmp(recovery->target, 1);
}

// The C library's function of this name.
#define REAL(name)                                                       \
  ({                                                                     \
    static __typeof__(name)* cached;                                     \
    __typeof__(name)* real = __atomic_load_n(&cached, __ATOMIC_RELAXED); \
    if (real == NULL) {                                                  \
      real = (__typeof__(name)*)dlsym(RTLD_NEXT, #name);                 \
      __atomic_store_n(&cached, real, __ATOMIC_RELAXED);                 \
    }                                                                    \
    real;                                                                \
  })

// Stands in for that function, and counts what it locks or unlocks. C++'s locks are built on these.
#define COUNTED(name, change, parameters, ...)                      \
  EXPORTED int name parameters {                                    \
    const int error = REAL(name)(__VA_ARGS__);                      \
    locks_held += error == 0 || error == EOWNERDEAD ? (change) : 0; \
    return error;                                                   \
  }

COUNTED(pthread_mutex_lock, 1, (pthread_mutex_t * lock), lock)
COUNTED(pthread_mutex_trylock, 1, (pthread_mutex_t * lock), lock)
COUNTED(pthread_mutex_timedlock, 1, (pthread_mutex_t * lock, const struct timespec* time), lock, time)
COUNTED(pthread_mutex_unlock, -1, (pthread_mutex_t * lock), lock)
COUNTED(pthread_rwlock_rdlock, 1, (pthread_rwlock_t * lock), lock)
COUNTED(pthread_rwlock_wrlock, 1, (pthread_rwlock_t * lock), lock)
COUNTED(pthread_rwlock_tryrdlock, 1, (pthread_rwlock_t * lock), lock)
COUNTED(pthread_rwlock_trywrlock, 1, (pthread_rwlock_t * lock), lock)
COUNTED(pthread_rwlock_unlock, -1, (pthread_rwlock_t * lock), lock)
COUNTED(pthread_spin_lock, 1, (pthread_spinlock_t * lock), lock)
COUNTED(pthread_spin_trylock, 1, (pthread_spinlock_t * lock), lock)
COUNTED(pthread_spin_unlock, -1, (pthread_spinlock_t * lock), lock)
COUNTED(pthread_mutex_clocklock, 1, (pthread_mutex_t * lock, clockid_t clock, const struct timespec* time), lock, clock,
        time)
COUNTED(pthread_rwlock_timedrdlock, 1, (pthread_rwlock_t * lock, const struct timespec* time), lock, time)
COUNTED(pthread_rwlock_timedwrlock, 1, (pthread_rwlock_t * lock, const struct timespec* time), lock, time)
COUNTED(pthread_rwlock_clockrdlock, 1, (pthread_rwlock_t * lock, clockid_t clock, const struct timespec* time), lock,
        clock, time)
COUNTED(pthread_rwlock_clockwrlock, 1, (pthread_rwlock_t * lock, clockid_t clock, const struct timespec* time), lock,
        clock, time)
COUNTED(mtx_lock, 1, (mtx_t * lock), lock)
COUNTED(mtx_trylock, 1, (mtx_t * lock), lock)
COUNTED(mtx_timedlock, 1, (mtx_t * lock, const struct timespec* time), lock, time)
COUNTED(mtx_unlock, -1, (mtx_t * lock), lock)
COUNTED(ftrylockfile, 1, (FILE * file), file)

EXPORTED void flockfile(FILE* file) {
  REAL(flockfile)(file);
  ++locks_held;
}

EXPORTED void funlockfile(FILE* file) {
  REAL(funlockfile)(file);
  --locks_held;
}
