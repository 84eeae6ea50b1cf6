#include "sandbox-classes/translated-guest/timers.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/param.h>

#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/translated-guest/delivery.h"
#include "sandbox-classes/translated-guest/pending_signals.h"

enum { MOST_TIMERS = 1024, SECOND = 1000000000, SHORTEST_STEP_OF_CPU_TIME = 1000000 };

static const int64_t longest_time = INT64_MAX / 2;

struct timer {
  bool exists;
  clockid_t clock;
  siginfo_t signal;  // Number 0 for none.
  pid_t thread;      // Zero for any.
  int64_t deadline;  // Zero while it is stopped.
  int64_t interval;
  int overrun;
};

static uint32_t lock;
static struct timer timers[MOST_TIMERS];
static int timers_used;
static uint32_t changes;  // What the thread sleeps on.
static uint32_t own_thread;

int64_t nanoseconds_of(struct timespec time) { return MIN(time.tv_sec, longest_time / SECOND) * SECOND + time.tv_nsec; }

struct timespec timespec_of(int64_t nanoseconds) {
  return (struct timespec){nanoseconds / SECOND, nanoseconds % SECOND};
}

int64_t read_clock(clockid_t clock) {
  struct timespec now = {0};
  const long error = RAW_SYSCALL(SYS_clock_gettime, clock, &now);
  return error != 0 ? error : nanoseconds_of(now);
}

static void fire(struct timer* timer, int64_t now) {
  const int64_t missed = timer->interval != 0 ? (now - timer->deadline) / timer->interval : 0;
  timer->deadline = timer->interval != 0 ? timer->deadline + (missed + 1) * timer->interval : 0;
  if (timer->signal.si_signo != 0) {
    const pid_t awaiting = timer->thread != 0 ? timer->thread : thread_awaiting(timer->signal.si_signo);
    bool was_pending = false;
    timer->signal.si_overrun = timer->signal.si_code == SI_TIMER ? (int)MIN(missed, INT_MAX) : 0;
    send_signal(awaiting != 0 ? awaiting : (pid_t)own_thread, &timer->signal, &was_pending);
    timer->overrun = (int)MIN(missed + (was_pending ? (int64_t)timer->overrun + 1 : 0), INT_MAX);
  }
}

// Gives how long to sleep.
static int64_t fire_due_timers(void) {
  HOLD_UNTIL_RETURN(lock);
  int64_t shortest = longest_time;
  for (struct timer* timer = timers; timer < timers + timers_used; ++timer) {
    const int64_t now = timer->deadline != 0 ? read_clock(timer->clock) : -1;
    if (now >= timer->deadline) {
      fire(timer, now);
    }
    if (now >= 0 && timer->deadline != 0) {
      const bool counts_cpu_time = timer->clock < 0 || timer->clock == CLOCK_PROCESS_CPUTIME_ID;
      shortest = MIN(shortest, MAX(timer->deadline - now, counts_cpu_time ? SHORTEST_STEP_OF_CPU_TIME : 0));
    }
  }
  return shortest;
}

static void* wait_for_timers(void* unused) {
  (void)unused;
  __atomic_store_n(&own_thread, (uint32_t)RAW_SYSCALL(SYS_gettid), __ATOMIC_RELEASE);
  RAW_SYSCALL(SYS_futex, &own_thread, FUTEX_WAKE_PRIVATE, INT_MAX);
  for (;;) {
    change_mask(ALL_SIGNALS);
    const uint32_t seen = __atomic_load_n(&changes, __ATOMIC_ACQUIRE);
    const struct timespec pause = timespec_of(fire_due_timers());
    wait_in_host(ALL_SIGNALS, SYS_futex, (long[6]){(long)&changes, FUTEX_WAIT_PRIVATE, seen, (long)&pause});
    change_mask(0);
  }
}

// With the lock held.
static bool start_own_thread(void) {
  pthread_t thread;
  if (own_thread == 0 && pthread_create(&thread, NULL, wait_for_timers, NULL) != 0) {
    return false;
  }
  while (__atomic_load_n(&own_thread, __ATOMIC_ACQUIRE) == 0) {
    RAW_SYSCALL(SYS_futex, &own_thread, FUTEX_WAIT_PRIVATE, 0);
  }
  return true;
}

long send_to_process(const siginfo_t* information) {
  const pid_t awaiting = thread_awaiting(information->si_signo);
  HOLD_UNTIL_RETURN(lock);
  return awaiting != 0 || start_own_thread()
             ? send_signal(awaiting != 0 ? awaiting : (pid_t)own_thread, information, NULL)
             : -EAGAIN;
}

// With the lock held.
static struct timer* find_timer(int timer) {
  if (timers_used == 0) {
    static const int signals[] = {[ITIMER_REAL] = SIGALRM, [ITIMER_VIRTUAL] = SIGVTALRM, [ITIMER_PROF] = SIGPROF};
    for (; timers_used <= ITIMER_PROF; ++timers_used) {
      timers[timers_used] =
          (struct timer){.exists = true,
                         .clock = timers_used == ITIMER_REAL ? CLOCK_MONOTONIC : CLOCK_PROCESS_CPUTIME_ID,
                         .signal = {.si_signo = signals[timers_used], .si_code = SI_KERNEL}};
    }
  }
  return timer >= 0 && timer < timers_used && timers[timer].exists ? &timers[timer] : NULL;
}

long create_timer(clockid_t clock, const struct sigevent* event) {
  const struct sigevent wanted =
      event != NULL ? *event : (struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM};
  if (clock == CLOCK_THREAD_CPUTIME_ID) {
    pthread_getcpuclockid(pthread_self(), &clock);
  }
  const bool is_silent = wanted.sigev_notify == SIGEV_NONE;
  if (read_clock(clock) < 0 || (!is_silent && (wanted.sigev_signo < 1 || wanted.sigev_signo >= NSIG))) {
    return -EINVAL;
  }
  HOLD_UNTIL_RETURN(lock);
  int number = 0;
  while (find_timer(number) != NULL) {
    ++number;
  }
  if (number == MOST_TIMERS) {
    return -EAGAIN;
  }
  timers_used = MAX(timers_used, number + 1);
  struct timer* timer = &timers[number];
  *timer = (struct timer){.exists = true,
                          .clock = clock,
                          .signal = {.si_signo = is_silent ? 0 : wanted.sigev_signo, .si_code = SI_TIMER},
                          .thread = wanted.sigev_notify == SIGEV_THREAD_ID ? wanted._sigev_un._tid : 0};
  timer->signal.si_timerid = number;
  timer->signal.si_value = event != NULL ? wanted.sigev_value : (union sigval){.sival_int = number};
  return number;
}

long delete_timer(int number) {
  HOLD_UNTIL_RETURN(lock);
  struct timer* timer = number > ITIMER_PROF ? find_timer(number) : NULL;
  if (timer == NULL) {
    return -EINVAL;
  }
  *timer = (struct timer){0};
  return 0;
}

long timer_overrun(int number) {
  HOLD_UNTIL_RETURN(lock);
  const struct timer* timer = find_timer(number);
  return timer != NULL ? timer->overrun : -EINVAL;
}

long set_timer(int number, int flags, const struct itimerspec* wanted, struct itimerspec* previous) {
  HOLD_UNTIL_RETURN(lock);
  struct timer* timer = find_timer(number);
  if (timer == NULL) {
    return -EINVAL;
  }
  const int64_t now = read_clock(timer->clock);
  *previous = (struct itimerspec){timespec_of(timer->interval),
                                  timespec_of(timer->deadline != 0 ? MAX(timer->deadline - now, 1) : 0)};
  if (wanted == NULL) {
    return 0;
  }
  const int64_t value = nanoseconds_of(wanted->it_value);
  if (value != 0 && !start_own_thread()) {
    return -EAGAIN;
  }
  timer->interval = value != 0 ? nanoseconds_of(wanted->it_interval) : 0;
  timer->deadline = value != 0 && (flags & TIMER_ABSTIME) == 0 ? now + value : value;
  __atomic_add_fetch(&changes, 1, __ATOMIC_RELEASE);
  RAW_SYSCALL(SYS_futex, &changes, FUTEX_WAKE_PRIVATE, 1);
  return 0;
}
