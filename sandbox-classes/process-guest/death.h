// What the host tells the JVM as it ends. All of this is safe in a signal handler, with the heap in any state.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

#include "libcheri-jni/abi/process_memory.h"

// `context` is where the thread was, or null for here.
__attribute__((noreturn)) void die(const struct cheri_jni_crash* words, ucontext_t* context);

// For the SIGSYS that the fork server sends before it kills: each thread in a call leaves a trace in its channel.
__attribute__((noreturn)) void stop_with_traces(const siginfo_t* information, ucontext_t* context);

// Whether this thread is in one of the above.
bool is_dying(void);
