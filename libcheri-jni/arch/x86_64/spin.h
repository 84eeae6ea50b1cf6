// What a thread needs to spin for a short, measured time. C and C++ share this header.
#ifndef CHERI_JNI_ARCH_X86_64_SPIN_H
#define CHERI_JNI_ARCH_X86_64_SPIN_H

#include <stdint.h>

// Between two looks at what another core will change.
static inline void cheri_jni_pause(void) { __builtin_ia32_pause(); }

// A clock that needs no system call. It ticks two or three times in a nanosecond.
static inline uint64_t cheri_jni_ticks(void) { return __builtin_ia32_rdtsc(); }

#endif
