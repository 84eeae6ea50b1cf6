// Threads' identities and keys, and running something once. The threads themselves are Java's.
#include <pthread.h>

#include "sandbox-classes/libc/wait.h"

pthread_t pthread_self(void) { return HOST_CALL(CHERI_JNI_THREAD_IDENTITY); }
int pthread_equal(pthread_t left, pthread_t right) { return left == right; }

// Nothing can cancel a thread or fork, so these have nothing to do.
int pthread_setcancelstate(int state, int* old_state) {
  if (old_state != NULL) {
    *old_state = PTHREAD_CANCEL_DISABLE;
  }
  return 0;
}
int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void)) { return 0; }

int pthread_once(pthread_once_t* once, void (*function)(void)) {
  enum { NOT_STARTED = PTHREAD_ONCE_INIT, RUNNING, DONE };
  for (unsigned state; (state = __atomic_load_n(once, __ATOMIC_ACQUIRE)) != DONE;) {
    if (state == RUNNING) {
      wait_on(once, RUNNING, CLOCK_REALTIME, NULL);
    } else if (__atomic_compare_exchange_n(once, &state, RUNNING, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
      function();
      __atomic_store_n(once, DONE, __ATOMIC_RELEASE);
      wake(once, INT_MAX);
    }
  }
  return 0;
}

// A key's version is odd while it is in use. A value counts only if it was set in the current version, so a key that is
// deleted and made again starts as null on every thread.
static unsigned versions[PTHREAD_KEYS_MAX];
static _Thread_local struct {
  const void* value;
  unsigned version;
} values[PTHREAD_KEYS_MAX];

static void (*destructors[PTHREAD_KEYS_MAX])(void*);
static _Thread_local bool awaits_end;

static unsigned version_of(pthread_key_t key) {
  return key < PTHREAD_KEYS_MAX ? __atomic_load_n(&versions[key], __ATOMIC_RELAXED) : 0;
}

static bool advance(pthread_key_t key, bool from_in_use) {
  unsigned version = version_of(key);
  return version % 2 == from_in_use &&
         __atomic_compare_exchange_n(&versions[key], &version, version + 1, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

int pthread_key_create(pthread_key_t* result, void (*destructor)(void*)) {
  for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; ++key) {
    if (advance(key, false)) {
      destructors[key] = destructor;
      *result = key;
      return 0;
    }
  }
  return EAGAIN;
}

int pthread_key_delete(pthread_key_t key) { return advance(key, true) ? 0 : EINVAL; }

void* pthread_getspecific(pthread_key_t key) {
  const unsigned version = version_of(key);
  return version % 2 == 1 && values[key].version == version ? (void*)values[key].value : NULL;
}

// A destructor may set values again, and POSIX asks for at least four rounds.
static void destroy_values(void) {
  for (int round = 0; round < 4; ++round) {
    for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; ++key) {
      void* value = pthread_getspecific(key);
      if (value != NULL) {
        values[key].value = NULL;
        if (destructors[key] != NULL) {
          destructors[key](value);
        }
      }
    }
  }
}

int pthread_setspecific(pthread_key_t key, const void* value) {
  const unsigned version = version_of(key);
  if (version % 2 == 0) {
    return EINVAL;
  }
  values[key].value = value;
  values[key].version = version;
  if (value != NULL && destructors[key] != NULL && !awaits_end) {
    awaits_end = true;
    HOST_CALL(CHERI_JNI_AT_THREAD_END, destroy_values);
  }
  return 0;
}
