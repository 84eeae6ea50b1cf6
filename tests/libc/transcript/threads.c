// Locks and atomics as one thread sees them. The Java tests bring more threads.
#include <pthread.h>
#include <stdatomic.h>

#include "transcript.h"

static void once_only(void) { puts("once"); }

static void mutexes(int type) {
  pthread_mutexattr_t attributes;
  pthread_mutex_t mutex;
  pthread_mutexattr_init(&attributes);
  SHOW(pthread_mutexattr_settype(&attributes, type));
  SHOW(pthread_mutex_init(&mutex, &attributes));
  SHOW(pthread_mutex_lock(&mutex));
  SHOW(pthread_mutex_destroy(&mutex));
  pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
  struct timespec soon;
  clock_gettime(CLOCK_REALTIME, &soon);
  soon.tv_nsec += soon.tv_nsec < 900000000 ? 2000000 : 0;
  SHOW(pthread_cond_timedwait(&condition, &mutex, &soon));
  SHOW(pthread_mutex_trylock(&mutex));
  SHOW(pthread_mutex_timedlock(&mutex, &soon));
  for (int i = 0; i < (type == PTHREAD_MUTEX_NORMAL ? 1 : 4); ++i) {
    SHOW(pthread_mutex_unlock(&mutex));
  }
}

void threads(void) {
  mutexes(PTHREAD_MUTEX_NORMAL);
  mutexes(PTHREAD_MUTEX_RECURSIVE);
  mutexes(PTHREAD_MUTEX_ERRORCHECK);

  pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
  SHOW(pthread_rwlock_rdlock(&lock) + pthread_rwlock_tryrdlock(&lock));
  SHOW(pthread_rwlock_trywrlock(&lock));
  SHOW(pthread_rwlock_unlock(&lock) + pthread_rwlock_unlock(&lock));
  SHOW(pthread_rwlock_wrlock(&lock));
  SHOW(pthread_rwlock_tryrdlock(&lock));

  static pthread_once_t once = PTHREAD_ONCE_INIT;
  SHOW(pthread_once(&once, once_only) + pthread_once(&once, once_only));
  for (int round = 0; round < 2; ++round) {
    pthread_key_t key = 0;
    SHOW(pthread_key_create(&key, NULL));
    SHOW_TEXT(pthread_getspecific(key));
    SHOW(pthread_setspecific(key, "mine"));
    SHOW_TEXT(pthread_getspecific(key));
    SHOW(pthread_key_delete(key));
  }
  SHOW(pthread_equal(pthread_self(), pthread_self()) != 0);

  static atomic_long counter = 5;
  long expected = 0;
  SHOW(atomic_fetch_add(&counter, 2));
  SHOW(atomic_compare_exchange_strong(&counter, &expected, 1));
  SHOW(expected);
}
