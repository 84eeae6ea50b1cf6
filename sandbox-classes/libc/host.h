// What the host and the compiler give the C library.
#ifndef CHERI_JNI_LIBC_HOST_H
#define CHERI_JNI_LIBC_HOST_H

#include <errno.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/syscall.h>

#include "libcheri-jni/abi/operations.h"

typedef unsigned long word;

word __cheri_jni_host_call(word operation, word, word, word, word, word);

// How many bytes can be loaded from `pointer` on; 0 if it is not valid.
word __cheri_jni_readable(const void* pointer);

// Both take up to their number of words, as integers or pointers.
#define HOST_CALL(...) HOST_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0)
#define HOST_CALL_PADDED(operation, a, b, c, ...) \
  __cheri_jni_host_call(operation, (word)(a), (word)(b), (word)(c), 0, 0)

// Gives Linux's result, which is -errno on failure.
#define RAW_SYSTEM_CALL(...) RAW_SYSTEM_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define RAW_SYSTEM_CALL_PADDED(number, a, b, c, d, e, f, ...) \
  __cheri_jni_system_call(number, (word)(a), (word)(b), (word)(c), (word)(d), (word)(e), (word)(f))
long __cheri_jni_system_call(long number, word, word, word, word, word, word);

// Gives -1 and sets errno on failure.
#define SYSTEM_CALL(...) with_errno(RAW_SYSTEM_CALL(__VA_ARGS__))

// Runs atexit's handlers, then the destructors, and flushes the streams.
void __cheri_jni_finish(void);

// The next argument, or 0 if the caller passed no more. Variadic arguments are bounds-checked like everything else, and
// a va_list's overflow area is the buffer that holds them all.
static inline word optional_argument(va_list list) {
  return __cheri_jni_readable(list->overflow_arg_area) >= sizeof(word) ? va_arg(list, word) : 0;
}

// For a call that fails only because this is a capability sandbox. The host logs "sandbox NAME cannot ACTION", once.
static inline void unsupported(const char* action) { HOST_CALL(CHERI_JNI_UNSUPPORTED, action); }

static inline int fail(int error) {
  errno = error;
  return -1;
}

static inline long with_errno(long result) { return result < 0 && result > -4096 ? fail((int)-result) : result; }

#endif
