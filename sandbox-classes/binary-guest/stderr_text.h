// What each thread has lately written to standard error. Every runtime says there why it is about to abort, so this
// finds a failed assertion, an uncaught exception or a panic however the library was linked. Safe in a signal handler.
#pragma once

#include <stddef.h>
#include <sys/uio.h>

#include "libcheri-jni/abi/process_memory.h"

// The pointers are the library's, and may be bad.
void note_stderr_text(const struct iovec* pieces, size_t count);

// At the start of a call.
void forget_stderr_text(void);

// `to` holds zeros.
void copy_stderr_text(char to[CHERI_JNI_STDERR_TEXT_SIZE]);
