// The signals that have been sent to the guest's threads and not yet taken, and each thread's mask. The JVM's own
// signals have no part in this.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define ALL_SIGNALS (~UINT64_C(0))

// Gives the mask that this thread had. Delivers nothing.
uint64_t exchange_mask(uint64_t mask);

// Signals that interrupt this thread though it has them blocked, as it is waiting for them.
void await_signals(uint64_t signals);

uint64_t pending_signals(void);

// With all signals blocked. Takes this thread's lowest pending signal among `wanted`, if there is one.
bool take_signal(uint64_t wanted, siginfo_t* information);

// With all signals blocked. Gives 0, -ESRCH or -EAGAIN. Sets `*was_pending`, unless that is null, in place of queuing
// a signal with the same number and code again.
long send_signal(pid_t thread, const siginfo_t* information, bool* was_pending);

// With all signals blocked. A thread that is waiting for the signal, or 0.
pid_t thread_awaiting(int signal);

// With all signals blocked, as the thread ends.
void forget_own_signals(void);
