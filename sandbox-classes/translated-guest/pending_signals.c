#include "sandbox-classes/translated-guest/pending_signals.h"

#include <errno.h>
#include <string.h>
#include <sys/queue.h>

#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/translated-guest/x86_64/gates.h"

enum { MOST_QUEUED = 4096, FIRST_REAL_TIME_SIGNAL = 32 };

// A thread changes its mask and then looks at `pending`, and a sender does the opposite. So one of them notices.
struct thread {
  LIST_ENTRY(thread) link;
  pid_t id;  // Zero until it is listed, which the C library's start of a thread leads to.
  _Atomic uint64_t mask;
  _Atomic uint64_t awaited;
  _Atomic uint64_t pending;
};

static _Thread_local struct thread own;

static uint32_t lock;
static LIST_HEAD(, thread) threads;
static struct queued {
  pid_t thread;
  siginfo_t information;
} queue[MOST_QUEUED];  // Oldest first.
static size_t queued;

static uint64_t queued_for(pid_t thread) {
  uint64_t signals = 0;
  for (size_t i = 0; i < queued; ++i) {
    signals |= queue[i].thread == thread ? SIGNAL_BIT(queue[i].information.si_signo) : 0;
  }
  return signals;
}

static void remove_queued(size_t index) {
  memmove(&queue[index], &queue[index + 1], (--queued - index) * sizeof *queue);
}

static void list_own_thread(void) {
  own.mask = ALL_SIGNALS;
  own.id = (pid_t)RAW_SYSCALL(SYS_gettid);
  HOLD_UNTIL_RETURN(lock);
  LIST_INSERT_HEAD(&threads, &own, link);
  own.pending = queued_for(own.id);
}

uint64_t exchange_mask(uint64_t mask) {
  const uint64_t previous = own.mask;
  if (own.id == 0) {
    list_own_thread();
  }
  own.mask = mask;
  return previous;
}

void await_signals(uint64_t signals) { own.awaited = signals; }

uint64_t pending_signals(void) { return own.pending; }

bool take_signal(uint64_t wanted, siginfo_t* information) {
  if ((own.pending & wanted) == 0) {
    return false;
  }
  HOLD_UNTIL_RETURN(lock);
  const int signal = __builtin_ctzll(own.pending & wanted) + 1;
  size_t index = 0;
  while (queue[index].thread != own.id || queue[index].information.si_signo != signal) {
    ++index;
  }
  *information = queue[index].information;
  remove_queued(index);
  own.pending = queued_for(own.id);
  return true;
}

static bool is_queued(pid_t thread, const siginfo_t* information) {
  for (const struct queued* each = queue; each < queue + queued; ++each) {
    if (each->thread == thread && each->information.si_signo == information->si_signo &&
        each->information.si_code == information->si_code && each->information.si_timerid == information->si_timerid) {
      return true;
    }
  }
  return false;
}

long send_signal(pid_t thread, const siginfo_t* information, bool* was_pending) {
  if (host_call(CHERI_JNI_FIND_THREAD, (uint64_t)thread, 0) == 0) {
    return -ESRCH;
  }
  if (information->si_signo == 0) {
    return 0;
  }
  const uint64_t bit = SIGNAL_BIT(information->si_signo);
  HOLD_UNTIL_RETURN(lock);
  if (was_pending != NULL && is_queued(thread, information)) {
    *was_pending = true;
    return 0;
  }
  if (information->si_signo < FIRST_REAL_TIME_SIGNAL && (queued_for(thread) & bit) != 0) {
    return 0;
  }
  if (queued == MOST_QUEUED) {
    return -EAGAIN;
  }
  queue[queued++] = (struct queued){thread, *information};
  struct thread* target = NULL;
  LIST_FOREACH(target, &threads, link) {
    if (target->id != thread) {
      continue;
    }
    target->pending |= bit;
    if ((bit & (~target->mask | target->awaited)) != 0) {
      host_call(CHERI_JNI_INTERRUPT, (uint64_t)thread, 0);
    }
  }
  return 0;
}

pid_t thread_awaiting(int signal) {
  HOLD_UNTIL_RETURN(lock);
  const struct thread* thread = NULL;
  LIST_FOREACH(thread, &threads, link) {
    if ((thread->awaited & SIGNAL_BIT(signal)) != 0) {
      return thread->id;
    }
  }
  return 0;
}

void forget_own_signals(void) {
  HOLD_UNTIL_RETURN(lock);
  LIST_REMOVE(&own, link);
  for (size_t i = queued; i-- != 0;) {
    if (queue[i].thread == own.id) {
      remove_queued(i);
    }
  }
}
