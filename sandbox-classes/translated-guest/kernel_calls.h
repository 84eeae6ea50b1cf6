// The system calls that the guest serves for itself, as they concern nothing outside it: signals, timers, sleep, and
// futexes with priority inheritance. raw_syscall, which the rest of the runtime takes for the kernel, starts here.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Sets the bit of each such call.
void mark_kernel_calls(uint64_t* bits);

// For a trapped call, whose thread has `mask`: as raw_syscall, but it may wait, and may give RESTART_SYSCALL.
long serve_kernel_call(long number, const long arguments[6], uint64_t mask);
