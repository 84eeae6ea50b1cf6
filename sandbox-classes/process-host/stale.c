#include "sandbox-classes/process-host/stale.h"

#include <dlfcn.h>
#include <pthread.h>

#include "sandbox-classes/process-host/channels.h"
#include "sandbox-classes/process-host/death.h"
#include "sandbox-classes/process-host/host.h"
#include "sandbox-classes/process-host/trace.h"

static _Thread_local struct escape* innermost;
static _Thread_local int locks_held;

void enter_escape(struct escape* escape) {
  escape->outer = innermost;
  escape->locks_held = locks_held;
  innermost = escape;
}

void leave_escape(const struct escape* escape) { innermost = escape->outer; }

void abandon_call_if_stale(uint64_t address, ucontext_t* context) {
  struct escape* escape = innermost;
  if (escape == NULL || escape->locks_held != locks_held || is_dying() || !cheri_jni_is_stale(&layout, address)) {
    return;
  }
  innermost = NULL;
  record_trace(&own_channel()->trace, context);
  escape->address = address;
  _longjmp(escape->target, 1);
}

// Stands in for a function of the C library, and counts what it locks or unlocks. C++'s locks are built on these.
#define COUNTED(name, change, parameters, ...)                           \
  EXPORTED int name parameters {                                         \
    static __typeof__(name)* cached;                                     \
    __typeof__(name)* real = __atomic_load_n(&cached, __ATOMIC_RELAXED); \
    if (real == NULL) {                                                  \
      real = (__typeof__(name)*)dlsym(RTLD_NEXT, #name);                 \
      __atomic_store_n(&cached, real, __ATOMIC_RELAXED);                 \
    }                                                                    \
    const int error = real(__VA_ARGS__);                                 \
    locks_held += error == 0 ? (change) : 0;                             \
    return error;                                                        \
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
