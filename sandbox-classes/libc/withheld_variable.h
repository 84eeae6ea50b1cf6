// What getenv does about a variable that is missing, in both kinds of sandbox.
#ifndef CHERI_JNI_LIBC_WITHHELD_VARIABLE_H
#define CHERI_JNI_LIBC_WITHHELD_VARIABLE_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libcheri-jni/abi/variable_request.h"

// Libraries call getenv in loops, and inside their own allocators, so this neither locks nor allocates.
static inline bool is_first_request(const char* name) {
  enum { SLOTS = 128 };
  static uint32_t asked[SLOTS];
  uint32_t hash = 2166136261U;
  for (; *name != '\0'; ++name) {
    hash = (hash ^ (unsigned char)*name) * 16777619U;
  }
  for (uint32_t step = 0; step < SLOTS; ++step) {
    uint32_t found = 0;
    if (__atomic_compare_exchange_n(&asked[(hash + step) % SLOTS], &found, hash | 1, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED)) {
      break;
    }
    if (found == (hash | 1)) {
      return false;
    }
  }
  return true;
}

// The host logs the name if it has withheld that variable. Under learn= it gives the value instead, which this adds to
// the environment.
static inline bool fetch_variable(const char* name) {
  if (!is_first_request(name)) {
    return false;
  }
  const int error = errno;
  const long size = syscall(SYS_ioctl, -1L, (long)CHERI_JNI_VARIABLE_REQUEST, name, NULL, 0L);
  char* value = size > 0 ? malloc((size_t)size) : NULL;
  const bool is_set = value != NULL &&
                      syscall(SYS_ioctl, -1L, (long)CHERI_JNI_VARIABLE_REQUEST, name, value, size) == size &&
                      setenv(name, value, 1) == 0;
  free(value);
  errno = error;
  return is_set;
}

#endif
