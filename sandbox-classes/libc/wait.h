// Sleeping until a word changes.
#ifndef CHERI_JNI_LIBC_WAIT_H
#define CHERI_JNI_LIBC_WAIT_H

#include <limits.h>
#include <stdbool.h>
#include <time.h>

#include "sandbox-classes/libc/host.h"

// Returns when woken, or at once if the word is not `expected`. False if the deadline, which may be null, has passed.
static inline bool wait_on(const unsigned* value, unsigned expected, clockid_t clock, const struct timespec* deadline) {
  long nanoseconds = -1;
  if (deadline != NULL) {
    struct timespec now;
    clock_gettime(clock, &now);
    if (deadline->tv_sec < now.tv_sec) {
      return false;
    }
    const long seconds = deadline->tv_sec - now.tv_sec;
    nanoseconds = (seconds < INT_MAX ? seconds : INT_MAX) * 1000000000 + deadline->tv_nsec - now.tv_nsec;
    if (nanoseconds <= 0) {
      return false;
    }
  }
  return HOST_CALL(CHERI_JNI_WAIT, value, expected, nanoseconds) == 0;
}

static inline void wake(const unsigned* value, int count) { HOST_CALL(CHERI_JNI_WAKE, value, count); }

#endif
