// Runs signal handlers as Linux would. The host only ever enters `on_host_signal`.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "sandbox-classes/binary-guest/x86_64/context.h"

// What a trapped system call gives if it is to be made again once handlers have run.
enum { RESTART_SYSCALL = -512 };

// `serve` gives the result of a system call that the host has handed back. It starts with all signals blocked.
void prepare_delivery(long (*serve)(int number, ucontext_t* context));

void on_host_signal(int signal, siginfo_t* information, ucontext_t* context);

// As rt_sigaction, for a valid signal.
void exchange_action(int signal, const struct kernel_action* action, struct kernel_action* previous);

// As rt_sigprocmask, outside a trapped call's return: delivers what it unblocks.
uint64_t change_mask(uint64_t mask);

// Within a trapped call. Makes a call of the host's that gives -EINTR once one of `signals` is pending.
long wait_in_host(uint64_t signals, long number, const long arguments[6]);

// Within a trapped call. The next handlers are chosen by this mask, in place of the one that the call returns to.
void deliver_under_mask(uint64_t mask);
