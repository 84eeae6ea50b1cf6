#include "sandbox-classes/process-guest/signals.h"

#include <errno.h>
#include <setjmp.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "sandbox-classes/process-guest/death.h"
#include "sandbox-classes/process-guest/host.h"
#include "sandbox-classes/process-guest/interruptions.h"
#include "sandbox-classes/process-guest/memory.h"
#include "sandbox-classes/process-guest/mirrors.h"
#include "sandbox-classes/process-guest/notices.h"
#include "sandbox-classes/process-guest/stale.h"
#include "sandbox-classes/process-guest/threads.h"

#define BIT(signal) (UINT64_C(1) << ((signal) - 1))

static const uint64_t synchronous = BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGILL) | BIT(SIGTRAP) | BIT(SIGSYS);
static const uint64_t kept = synchronous | BIT(SIGABRT);

// A service manager sends these to every process, and the JVM's shutdown hooks may still need the library. They are
// ignored rather than handled or blocked, as only then is no system call interrupted.
static const uint64_t meant_for_jvm = BIT(SIGHUP) | BIT(SIGINT) | BIT(SIGQUIT) | BIT(SIGTERM);

enum { PAGE_FAULT_WAS_WRITE = 2, PAGE_FAULT_WAS_FETCH = 16, STACK_NEEDED_FOR_REPORT = 48 << 10 };

// What the library believes to be installed.
static struct kernel_action library_actions[NSIG];

// What it finds for the signals that are meant for the JVM. It may call this from its own handler, or put it back.
static void jvm_handler(int signal) { (void)signal; }

static _Thread_local jmp_buf* failed_copy;

size_t try_copy(void* to, const void* from, size_t size) {
  jmp_buf failure;
  volatile size_t done = 0;
  if (_setjmp(failure) == 0) {
    failed_copy = &failure;
    while (done < size) {
      const size_t left_of_to = CHERI_JNI_PAGE - ((uint64_t)to + done) % CHERI_JNI_PAGE;
      const size_t left_of_from = CHERI_JNI_PAGE - ((uint64_t)from + done) % CHERI_JNI_PAGE;
      const size_t piece = MIN(size - done, MIN(left_of_to, left_of_from));
      __atomic_signal_fence(__ATOMIC_SEQ_CST);
      memcpy((char*)to + done, (const char*)from + done, piece);
      __atomic_signal_fence(__ATOMIC_SEQ_CST);
      done += piece;
    }
  }
  failed_copy = NULL;
  return done;
}

sigset_t asynchronous_signals(void) {
  sigset_t set;
  sigemptyset(&set);
  const uint64_t bits = ~synchronous;
  memcpy(&set, &bits, sizeof bits);
  return set;
}

// A handler that faults itself is entered again and again, until this holds.
static bool is_signal_stack_nearly_full(const ucontext_t* context) {
  const uint64_t left = (uint64_t)context->uc_mcontext.gregs[REG_RSP] - (uint64_t)context->uc_stack.ss_sp;
  return left < context->uc_stack.ss_size && left < STACK_NEEDED_FOR_REPORT;
}

static void call_library_handler(struct kernel_action action, int signal, siginfo_t* information, void* context) {
  if ((action.flags & SA_RESETHAND) != 0) {
    library_actions[signal].handler = SIG_DFL;
  }
  uint64_t mask = 0;
  memcpy(&mask, &((ucontext_t*)context)->uc_sigmask, sizeof mask);
  mask |= action.mask & ~synchronous;
  GATE(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
  action.informed_handler(signal, information, context);
}

static void on_crash(int signal, siginfo_t* information, void* raw_context) {
  ucontext_t* context = raw_context;
  const bool by_instruction = information->si_code > 0;
  const uint64_t address = by_instruction ? (uint64_t)information->si_addr : 0;
  const greg_t access = context->uc_mcontext.gregs[REG_ERR];
  const bool was_write = (access & PAGE_FAULT_WAS_WRITE) != 0;
  if (signal == SIGSEGV && (access & PAGE_FAULT_WAS_FETCH) == 0 && !is_dying() && activate_shadow(address, was_write)) {
    return;
  }
  if (signal == SIGSEGV && information->si_code == SEGV_ACCERR && was_write && is_being_copied(address)) {
    GATE(SYS_sched_yield);
    return;
  }
  if (by_instruction && failed_copy != NULL) {
    _longjmp(*failed_copy, 1);
  }
  if (signal == SIGSEGV) {
    abandon_call_if_stale(address, context);
  }
  const bool overflowed =
      signal == SIGSEGV && is_stack_overflow(address, (uint64_t)context->uc_mcontext.gregs[REG_RSP]);
  const struct kernel_action action = library_actions[signal];
  if (action.handler == SIG_IGN && !by_instruction) {
    return;
  }
  if (action.handler != SIG_DFL && action.handler != SIG_IGN && !is_dying() && !is_signal_stack_nearly_full(context) &&
      (!overflowed || (action.flags & SA_ONSTACK) != 0)) {
    call_library_handler(action, signal, information, context);
    return;
  }
  const struct cheri_jni_crash words = {
      .death = overflowed ? CHERI_JNI_DIED_OF_STACK_OVERFLOW : CHERI_JNI_DIED_OF_SIGNAL,
      .number = signal,
      .code = information->si_code,
      .was_write = was_write,
      .address = address};
  die(&words, context);
}

// A call such as sigsuspend can have blocked the signals that the host cannot work without.
static void on_library_signal(int signal, siginfo_t* information, void* context) {
  GATE(SYS_rt_sigprocmask, SIG_UNBLOCK, &synchronous, NULL, sizeof synchronous);
  const struct kernel_action action = library_actions[signal];
  if ((action.flags & SA_RESETHAND) != 0) {
    library_actions[signal].handler = SIG_DFL;
  }
  if (action.handler != SIG_DFL && action.handler != SIG_IGN) {
    if ((action.flags & SA_RESTART) == 0) {
      interrupt_waiting_call(context);
    }
    action.informed_handler(signal, information, context);
  }
}

bool install_signal_handlers(void) {
  const struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
  // As in a JVM, these leave it to the failing call to report an error.
  const uint64_t ignored = BIT(SIGPIPE) | BIT(SIGXFSZ);
  for (int number = 1; number < SIGSYS; ++number) {
    if ((kept & BIT(number)) != 0 && sigaction(number, &action, NULL) != 0) {
      return false;
    }
    if (((ignored | meant_for_jvm) & BIT(number)) != 0) {
      library_actions[number].handler = (ignored & BIT(number)) != 0 ? SIG_IGN : jvm_handler;
      if (signal(number, SIG_IGN) == SIG_ERR) {
        return false;
      }
    }
  }
  sigset_t none;
  sigemptyset(&none);
  return sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

// For a signal that the host does not keep.
static void tell_kernel(int signal, struct kernel_action action) {
  if (action.handler == jvm_handler) {
    action.handler = SIG_IGN;
  } else if (action.handler != SIG_DFL && action.handler != SIG_IGN) {
    action.informed_handler = on_library_signal;
    action.flags |= SA_SIGINFO | SA_RESTART;
    if ((meant_for_jvm & BIT(signal)) != 0) {
      give_notice(CHERI_JNI_NOTICE_SIGNAL_HANDLER);
    }
  }
  action.mask &= ~synchronous;
  GATE(SYS_rt_sigaction, signal, &action, NULL, sizeof action.mask);
}

long emulate_sigaction(int signal, const struct kernel_action* action, struct kernel_action* previous) {
  if (signal < 1 || signal >= NSIG || (action != NULL && (signal == SIGKILL || signal == SIGSTOP))) {
    return -EINVAL;
  }
  const struct kernel_action before = library_actions[signal];
  if (action != NULL) {
    library_actions[signal] = *action;
    if ((kept & BIT(signal)) == 0) {
      tell_kernel(signal, *action);
    }
  }
  if (previous != NULL) {
    *previous = before;
  }
  return 0;
}

// On plain JNI the JVM would shut down, or dump its threads.
static long refuse_to_signal_jvm(void) {
  give_notice(CHERI_JNI_NOTICE_SIGNAL_RAISED);
  return -EPERM;
}

long emulate_kill(pid_t process, int signal) {
  return process == own_process && library_actions[signal].handler == jvm_handler ? refuse_to_signal_jvm()
                                                                                  : GATE(SYS_kill, process, signal);
}

// A thread that has the signal blocked may be going to wait for it.
long emulate_tgkill(pid_t process, pid_t thread, int signal, const ucontext_t* context) {
  const bool is_for_jvm = library_actions[signal].handler == jvm_handler && thread == GATE(SYS_gettid) &&
                          sigismember(&context->uc_sigmask, signal) == 0;
  return is_for_jvm ? refuse_to_signal_jvm() : GATE(SYS_tgkill, process, thread, signal);
}

// The mask that counts is the one that the return from this handler restores.
long emulate_sigprocmask(int how, const uint64_t* mask, uint64_t* previous, ucontext_t* context) {
  uint64_t before = 0;
  memcpy(&before, &context->uc_sigmask, sizeof before);
  if (mask != NULL) {
    if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) {
      return -EINVAL;
    }
    const uint64_t wanted = how == SIG_BLOCK ? before | *mask : how == SIG_UNBLOCK ? before & ~*mask : *mask;
    const uint64_t after = wanted & ~synchronous;
    memcpy(&context->uc_sigmask, &after, sizeof after);
  }
  if (previous != NULL) {
    *previous = before;
  }
  return 0;
}
