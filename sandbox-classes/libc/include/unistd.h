#ifndef _CHERI_JNI_UNISTD_H
#define _CHERI_JNI_UNISTD_H

#include <sys/unistd.h>

#if __MISC_VISIBLE
long syscall(long, ...);
#endif
#if __GNU_VISIBLE || defined(_LARGEFILE64_SOURCE)
#define lseek64 lseek
#define pread64 pread
#define pwrite64 pwrite
#define ftruncate64 ftruncate
#endif
#if __GNU_VISIBLE
#define TEMP_FAILURE_RETRY(call)                          \
  (__extension__({                                        \
    long __result;                                        \
    while ((__result = (call)) == -1 && errno == EINTR) { \
    }                                                     \
    __result;                                             \
  }))
#endif

#endif
