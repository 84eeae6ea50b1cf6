// What all parts of the host share. The host is as untrusted as the library beside it: it is there to make honest
// libraries work, and the JVM checks all that it says.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "libcheri-jni/abi/process_memory.h"

// For functions that take the place of the C library's.
#define EXPORTED __attribute__((visibility("default")))

extern struct cheri_jni_layout layout;
extern struct cheri_jni_shared* shared;
extern pid_t own_process;  // Once confined, getpid takes the JVM.

// A system call that traps.c lets through. Gives the result or -errno.
long gate(long number, long first, long second, long third, long fourth, long fifth, long sixth);
extern const char gate_return[];

#define GATE_(number, a, b, c, d, e, f, ...) \
  gate(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define GATE(...) GATE_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

// Calls `function` with these registers and stack words, and stores rax and xmm0 in `result`.
void invoke(uint64_t function, const uint64_t integers[6], const uint64_t floats[8], const void* stack,
            uint64_t stack_words, uint64_t result[2]);
extern const char invoke_return[];
