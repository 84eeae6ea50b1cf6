// The kinds of call that C cannot make.
#pragma once

#include <stdint.h>

// A system call that is not trapped. The confinement applies to it as to any other. Gives the result or -errno.
long raw_syscall(long number, long first, long second, long third, long fourth, long fifth, long sixth);

#define RAW_SYSCALL_(number, a, b, c, d, e, f, ...) \
  raw_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define RAW_SYSCALL(...) RAW_SYSCALL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

// Calls `function` with these registers and stack words, and stores the results as in abi/foreign.h.
void invoke(uint64_t function, const uint64_t integers[6], const uint64_t floats[8], const void* stack,
            uint64_t stack_words, uint64_t result[4]);
extern const char invoke_return[];

// Each calls __cheri_jni_upcall with its number.
extern const char upcall_stubs[];
