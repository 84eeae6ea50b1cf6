// What the runtime tells the JVM as the process ends. All of this is safe in a signal handler, with the heap in any
// state.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

#include "libcheri-jni/abi/process_memory.h"

// `context` is where the thread was, or null for here.
__attribute__((noreturn)) void die(const struct cheri_jni_crash* crash, ucontext_t* context);

// For a thread that cannot go on without the JVM, which cannot serve it.
__attribute__((noreturn)) void die_unserved(void);

// For the SIGSYS that the fork server sends before it kills: each thread in a call leaves a trace in its channel.
__attribute__((noreturn)) void stop_with_traces(const siginfo_t* information, ucontext_t* context);

// Whether this thread is in one of the above.
bool is_dying(void);

// After the library has run. Tells the JVM whether a kill without warning would lose some of stdout's buffer.
void note_unwritten_output(void);
