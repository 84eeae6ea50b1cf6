// Clocks and timers. A thread of the runtime's own, started at first need, waits for the timers. It also takes the
// signals that are sent to the whole process, as the first thread of a JVM does.
#pragma once

#include <signal.h>
#include <stdint.h>
#include <sys/time.h>
#include <time.h>

// Nanoseconds. Times beyond 146 years count as that, so that two can be added.
int64_t nanoseconds_of(struct timespec time);
struct timespec timespec_of(int64_t nanoseconds);
int64_t read_clock(clockid_t clock);  // Or -errno.

// All of the rest runs with all signals blocked, and gives the result or -errno. The pointers are the runtime's own.

long send_to_process(const siginfo_t* information);

// `event` may be null. Timers 0 to 2 always exist, and are those of setitimer.
long create_timer(clockid_t clock, const struct sigevent* event);
long delete_timer(int timer);
long timer_overrun(int timer);

// Only reads the timer if `wanted` is null.
long set_timer(int timer, int flags, const struct itimerspec* wanted, struct itimerspec* previous);
