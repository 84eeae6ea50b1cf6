// On plain JNI a library and Java own their record locks together, so neither waits for the other. A sandbox is another
// owner, so a lock that Java holds already counts as taken. C and C++ share this header.
#ifndef CHERI_JNI_ABI_RECORD_LOCKS_H
#define CHERI_JNI_ABI_RECORD_LOCKS_H

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>

// `held` is as F_GETLK gives it, and the kernel has found `wanted` valid.
static inline bool cheri_jni_lock_covers(const struct flock* held, const struct flock* wanted) {
  const uint64_t held_end = held->l_len == 0 ? UINT64_MAX : (uint64_t)held->l_start + (uint64_t)held->l_len;
  const uint64_t wanted_end = wanted->l_len == 0 ? UINT64_MAX : (uint64_t)wanted->l_start + (uint64_t)wanted->l_len;
  return held->l_type == F_WRLCK && wanted->l_whence == SEEK_SET && wanted->l_len >= 0 &&
         held->l_start <= wanted->l_start && wanted_end <= held_end;
}

#endif
