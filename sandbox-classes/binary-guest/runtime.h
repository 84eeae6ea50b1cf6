// What all parts of the guest's runtime share. The runtime is as untrusted as the library beside it: it is there to
// make honest libraries work, and the JVM checks all that it says. All of this is safe in a signal handler.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/types.h>

#include "libcheri-jni/abi/process_memory.h"
#include "libcheri-jni/abi/process_notices.h"
#include "sandbox-classes/binary-guest/engine.h"
#include "sandbox-classes/binary-guest/x86_64/calls.h"

// For functions that take the place of the C library's.
#define EXPORTED __attribute__((visibility("default")))

extern struct cheri_jni_layout layout;
extern struct cheri_jni_shared* shared;
extern pid_t own_process;  // In a process sandbox, getpid gives the JVM's instead.

// This thread's, or null.
extern _Thread_local struct cheri_jni_channel* own_channel;

// Has the JVM log a difference from plain JNI. Leaves errno alone, and a repeat costs nothing.
void give_notice(enum cheri_jni_notice notice);

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal) - 1))

// The signals that an instruction raises. The runtime cannot work without them, so they are never blocked.
#define SYNCHRONOUS_SIGNALS                                                                                   \
  (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) | \
   SIGNAL_BIT(SIGSYS))

// These two give the mask that this thread had before.
uint64_t set_signal_mask(uint64_t mask);
static inline uint64_t block_signals(void) { return set_signal_mask(~SYNCHRONOUS_SIGNALS); }

// The kernel uses only the first word of a set.
static inline uint64_t* mask_of(const sigset_t* set) { return (uint64_t*)set; }

// A lock is a word that starts as zero. Its holder keeps signals blocked, so no handler waits for its own thread.
uint32_t* take_lock(uint32_t* lock);
void release_lock(uint32_t* const* held);
#define HOLD_UNTIL_RETURN(lock) __attribute__((cleanup(release_lock), unused)) uint32_t* const held = take_lock(&(lock))

// As memcpy, but gives how many bytes come before the first page that is not accessible.
size_t try_copy(void* to, const void* from, size_t size);

// From the handler of a fault. Returns unless this thread is in the above.
void stop_failed_copy(void);
