#include "sandbox-classes/translated-guest/kernel_calls.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/translated-guest/delivery.h"
#include "sandbox-classes/translated-guest/pending_signals.h"
#include "sandbox-classes/translated-guest/timers.h"
#include "sandbox-classes/translated-guest/x86_64/gates.h"

// A call, with all signals blocked. `mask` is the one that its thread has otherwise.
struct call {
  long number;
  const long* words;
  uint64_t mask;
};

// These say whether the library's pointer was good.
#define LOAD(value, address) (try_copy(&(value), (const void*)(address), sizeof(value)) == sizeof(value))
#define STORE(address, value) (try_copy((void*)(address), &(value), sizeof(value)) == sizeof(value))
#define STORE_IF_WANTED(address, value) ((address) == 0 || STORE(address, value))

static bool is_valid(struct timespec time) {
  return time.tv_sec >= 0 && time.tv_nsec >= 0 && time.tv_nsec < 1000000000;
}

// The library's own calls of the first two have been through signals.c.
static long set_action(struct call call) {
  struct kernel_action previous;
  exchange_action((int)call.words[0], (const struct kernel_action*)call.words[1], &previous);
  return STORE_IF_WANTED(call.words[2], previous) ? 0 : -EFAULT;
}

static long set_mask(int how, const uint64_t* wanted, uint64_t* previous) {
  const uint64_t before = exchange_mask(ALL_SIGNALS);
  const uint64_t after = wanted == NULL       ? before
                         : how == SIG_BLOCK   ? before | *wanted
                         : how == SIG_UNBLOCK ? before & ~*wanted
                                              : *wanted;
  if (previous != NULL) {
    *previous = before;
  }
  change_mask(after);
  return 0;
}

static long report_pending(struct call call) {
  const uint64_t pending = pending_signals();
  return STORE(call.words[0], pending) ? 0 : -EFAULT;
}

// The host refuses to signal another process, and logs that.
static long send(struct call call) {
  const bool names_thread = call.number == SYS_tgkill || call.number == SYS_rt_tgsigqueueinfo;
  const bool has_information = call.number == SYS_rt_sigqueueinfo || call.number == SYS_rt_tgsigqueueinfo;
  if (call.number != SYS_tkill && (pid_t)call.words[0] != own_process) {
    return host_syscall(call.number, call.words);
  }
  const pid_t thread = (pid_t)(call.number == SYS_tkill ? call.words[0] : names_thread ? call.words[1] : 0);
  const long* rest = &call.words[names_thread ? 2 : 1];
  siginfo_t information = {.si_code = thread != 0 ? SI_TKILL : SI_USER};
  information.si_pid = own_process;
  information.si_uid = geteuid();
  if (has_information && !LOAD(information, rest[1])) {
    return -EFAULT;
  }
  const int signal = information.si_signo = (int)rest[0];
  if (signal < 0 || signal >= NSIG) {
    return -EINVAL;
  }
  if (thread != 0) {
    return send_signal(thread, &information, NULL);
  }
  return signal != 0 ? send_to_process(&information) : 0;
}

// Gives 0 at the deadline, or -EINTR once one of `signals` is pending.
static long sleep_until(clockid_t clock, int64_t deadline, uint64_t signals) {
  for (int64_t now = read_clock(clock); now < deadline; now = read_clock(clock)) {
    const uint32_t never = 0;
    const struct timespec left = timespec_of(deadline - now);
    if (now < 0 ||
        wait_in_host(signals, SYS_futex, (long[6]){(long)&never, FUTEX_WAIT_PRIVATE, 0, (long)&left}) == -EINTR) {
      return now < 0 ? now : -EINTR;
    }
  }
  return 0;
}

static long sleep_on_clock(struct call call) {
  const bool is_plain = call.number == SYS_nanosleep;
  const bool is_absolute = !is_plain && (call.words[1] & TIMER_ABSTIME) != 0;
  // Setting the time of day changes no relative sleep.
  const clockid_t clock =
      is_plain || (!is_absolute && call.words[0] == CLOCK_REALTIME) ? CLOCK_MONOTONIC : (clockid_t)call.words[0];
  const long* times = &call.words[is_plain ? 0 : 2];
  struct timespec time;
  if (!LOAD(time, times[0])) {
    return -EFAULT;
  }
  if (!is_valid(time) || clock == CLOCK_THREAD_CPUTIME_ID) {
    return -EINVAL;
  }
  const int64_t deadline = nanoseconds_of(time) + (is_absolute ? 0 : read_clock(clock));
  const long result = sleep_until(clock, deadline, ~call.mask);
  if (result == -EINTR && !is_absolute) {
    const int64_t left = deadline - read_clock(clock);
    time = timespec_of(MAX(left, 0));
    return STORE_IF_WANTED(times[1], time) ? result : -EFAULT;
  }
  return result;
}

static long suspend(struct call call) {
  if (call.number == SYS_rt_sigsuspend && !LOAD(call.mask, call.words[0])) {
    return -EFAULT;
  }
  deliver_under_mask(call.mask & ~SYNCHRONOUS_SIGNALS);
  return sleep_until(CLOCK_MONOTONIC, INT64_MAX, ~call.mask);
}

static long wait_for_signal(struct call call) {
  uint64_t wanted = 0;
  struct timespec time = {.tv_sec = INT64_MAX};
  if (!LOAD(wanted, call.words[0]) || (call.words[2] != 0 && !LOAD(time, call.words[2]))) {
    return -EFAULT;
  }
  if (!is_valid(time)) {
    return -EINVAL;
  }
  const long result =
      sleep_until(CLOCK_MONOTONIC, read_clock(CLOCK_MONOTONIC) + nanoseconds_of(time), wanted | ~call.mask);
  siginfo_t information;
  if (!take_signal(wanted, &information)) {
    return result != 0 ? result : -EAGAIN;
  }
  return STORE_IF_WANTED(call.words[1], information) ? information.si_signo : -EFAULT;
}

// The host knows nothing of the mask that these calls take.
static long poll_under_mask(struct call call) {
  const int place = call.number == SYS_ppoll ? 3 : call.number == SYS_pselect6 ? 5 : 4;
  long words[6];
  memcpy(words, call.words, sizeof words);
  long mask_address = words[place];
  if ((call.number == SYS_pselect6 && mask_address != 0 && !LOAD(mask_address, words[place])) ||
      (mask_address != 0 && !LOAD(call.mask, mask_address))) {
    return -EFAULT;
  }
  words[place] = 0;
  const long result = wait_in_host(~call.mask, call.number, words);
  if (result == -EINTR) {
    deliver_under_mask(call.mask & ~SYNCHRONOUS_SIGNALS);
  }
  return result;
}

static long make_timer(struct call call) {
  struct sigevent event;
  if (call.words[1] != 0 && !LOAD(event, call.words[1])) {
    return -EFAULT;
  }
  const int timer = (int)create_timer((clockid_t)call.words[0], call.words[1] != 0 ? &event : NULL);
  return timer < 0 ? timer : STORE(call.words[2], timer) ? 0 : -EFAULT;
}

static long remove_timer(struct call call) { return delete_timer((int)call.words[0]); }
static long report_overrun(struct call call) { return timer_overrun((int)call.words[0]); }

// An itimerval is an itimerspec with microseconds.
static long use_timer(struct call call) {
  const bool is_older = call.number == SYS_setitimer || call.number == SYS_getitimer;
  const bool sets = call.number == SYS_setitimer || call.number == SYS_timer_settime;
  const long unit = is_older ? 1000 : 1;
  const long* times = &call.words[call.number == SYS_timer_settime ? 2 : 1];
  struct itimerspec wanted = {0};
  if (sets && !(is_older && times[0] == 0) && !LOAD(wanted, times[0])) {
    return -EFAULT;
  }
  if (!is_valid(wanted.it_value) || !is_valid(wanted.it_interval)) {
    return -EINVAL;
  }
  wanted.it_value.tv_nsec *= unit;
  wanted.it_interval.tv_nsec *= unit;
  if (!is_valid(wanted.it_value) || !is_valid(wanted.it_interval) || is_older != ((int)call.words[0] <= ITIMER_PROF)) {
    return -EINVAL;
  }
  struct itimerspec previous;
  const long error = set_timer((int)call.words[0], is_older ? 0 : (int)call.words[1], sets ? &wanted : NULL, &previous);
  if (error != 0) {
    return error;
  }
  previous.it_value.tv_nsec /= unit;
  previous.it_interval.tv_nsec /= unit;
  return STORE_IF_WANTED(times[sets ? 1 : 0], previous) ? 0 : -EFAULT;
}

static long set_alarm(struct call call) {
  struct itimerspec previous = {0};
  set_timer(ITIMER_REAL, 0, &(struct itimerspec){.it_value.tv_sec = (unsigned)call.words[0]}, &previous);
  const struct timespec left = previous.it_value;
  return left.tv_sec + (left.tv_nsec >= 500000000 || (left.tv_sec == 0 && left.tv_nsec != 0) ? 1 : 0);
}

// Such a lock excludes as it should, but lends no priority: in the kernel, that would reach the JVM's threads.
static long use_inheriting_futex(struct call call) {
  _Atomic uint32_t* word = (_Atomic uint32_t*)call.words[0];
  const long command = call.words[1] & FUTEX_CMD_MASK;
  const long flags = (call.words[1] & ~FUTEX_CMD_MASK) | (command == FUTEX_LOCK_PI ? FUTEX_CLOCK_REALTIME : 0);
  const uint32_t thread = (uint32_t)gettid();
  for (uint32_t seen = *word;; seen = *word) {
    const uint32_t owner = seen & FUTEX_TID_MASK;
    if (command == FUTEX_UNLOCK_PI) {
      if (owner != thread) {
        return -EPERM;
      }
      *word = 0;
      return MIN(RAW_SYSCALL(SYS_futex, word, FUTEX_WAKE | flags, 1), 0);
    }
    if (owner == thread || (owner != 0 && command == FUTEX_TRYLOCK_PI)) {
      return owner == thread ? -EDEADLK : -EAGAIN;
    }
    if (__c11_atomic_compare_exchange_strong(word, &seen, seen | FUTEX_WAITERS | (owner == 0 ? thread : 0),
                                             __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
      const long wait[6] = {call.words[0], FUTEX_WAIT_BITSET | flags, seen | FUTEX_WAITERS, call.words[3], 0, -1};
      const long result = owner == 0 ? 0 : wait_in_host(~call.mask, SYS_futex, wait);
      if (owner == 0 || (result != 0 && result != -EAGAIN)) {
        return result == -EINTR ? RESTART_SYSCALL : result;
      }
    }
  }
}

static long end_thread(struct call call) {
  forget_own_signals();
  return host_syscall(call.number, call.words);
}

static long (*const servers[CHERI_JNI_SYSTEM_CALLS])(struct call) = {
    [SYS_rt_sigaction] = set_action,
    [SYS_rt_sigpending] = report_pending,
    [SYS_kill] = send,
    [SYS_tkill] = send,
    [SYS_tgkill] = send,
    [SYS_rt_sigqueueinfo] = send,
    [SYS_rt_tgsigqueueinfo] = send,
    [SYS_nanosleep] = sleep_on_clock,
    [SYS_clock_nanosleep] = sleep_on_clock,
    [SYS_pause] = suspend,
    [SYS_rt_sigsuspend] = suspend,
    [SYS_rt_sigtimedwait] = wait_for_signal,
    [SYS_ppoll] = poll_under_mask,
    [SYS_pselect6] = poll_under_mask,
    [SYS_epoll_pwait] = poll_under_mask,
    [SYS_epoll_pwait2] = poll_under_mask,
    [SYS_timer_create] = make_timer,
    [SYS_timer_delete] = remove_timer,
    [SYS_timer_getoverrun] = report_overrun,
    [SYS_timer_settime] = use_timer,
    [SYS_timer_gettime] = use_timer,
    [SYS_setitimer] = use_timer,
    [SYS_getitimer] = use_timer,
    [SYS_alarm] = set_alarm,
    [SYS_exit] = end_thread,
};

void mark_kernel_calls(uint64_t* bits) {
  for (int number = 0; number < CHERI_JNI_SYSTEM_CALLS; ++number) {
    bits[number / 64] |= (uint64_t)(servers[number] != NULL || number == SYS_rt_sigprocmask) << number % 64;
  }
}

static bool has_server(long number) {
  return number >= 0 && number < CHERI_JNI_SYSTEM_CALLS && servers[number] != NULL;
}

// The host hands back only the futex calls with priority inheritance.
long serve_kernel_call(long number, const long arguments[6], uint64_t mask) {
  const struct call call = {number, arguments, mask};
  if (number == SYS_futex) {
    return use_inheriting_futex(call);
  }
  return has_server(number) ? servers[number](call) : host_syscall(number, arguments);
}

long raw_syscall(long number, long first, long second, long third, long fourth, long fifth, long sixth) {
  const long arguments[6] = {first, second, third, fourth, fifth, sixth};
  if (number == SYS_rt_sigprocmask) {
    return set_mask((int)first, (const uint64_t*)second, (uint64_t*)third);
  }
  if (!has_server(number)) {
    return host_syscall(number, arguments);
  }
  const uint64_t mask = exchange_mask(ALL_SIGNALS);
  const long result = serve_kernel_call(number, arguments, mask);
  change_mask(mask);
  return result;
}
