#include "sandbox-classes/binary-guest/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "sandbox-classes/binary-guest/crash.h"
#include "sandbox-classes/binary-guest/memory.h"
#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/binary-guest/shadow_copies.h"
#include "sandbox-classes/binary-guest/threads.h"

static const uint64_t synchronous = SYNCHRONOUS_SIGNALS;
static const uint64_t kept = synchronous | SIGNAL_BIT(SIGABRT);

// A service manager sends these to every process, and the JVM's shutdown hooks may still need the library. They are
// ignored rather than handled or blocked, as only then is no system call interrupted.
static const uint64_t meant_for_jvm =
    SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGTERM);

enum { STACK_NEEDED_FOR_REPORT = 48 << 10 };

// What the library believes to be installed.
static struct kernel_action library_actions[NSIG];

// What it finds for the signals that are meant for the JVM. It may call this from its own handler, or put it back.
static void jvm_handler(int signal) { (void)signal; }

// A handler that faults itself is entered again and again, until this holds.
static bool is_signal_stack_nearly_full(const ucontext_t* context) {
  const uint64_t left = stack_pointer(context) - (uint64_t)context->uc_stack.ss_sp;
  return left < context->uc_stack.ss_size && left < STACK_NEEDED_FOR_REPORT;
}

static void call_library_handler(struct kernel_action action, int signal, siginfo_t* information, void* context) {
  if ((action.flags & SA_RESETHAND) != 0) {
    library_actions[signal].handler = SIG_DFL;
  }
  set_signal_mask(*mask_of(&((ucontext_t*)context)->uc_sigmask) | (action.mask & ~synchronous));
  action.informed_handler(signal, information, context);
}

static void on_crash(int signal, siginfo_t* information, void* raw_context) {
  if (is_signal_for_engine(information)) {
    return;
  }
  ucontext_t* context = raw_context;
  const bool by_instruction = information->si_code > 0;
  const uint64_t address = by_instruction ? (uint64_t)information->si_addr : 0;
  const bool was_write = fault_was_write(context);
  if (signal == SIGSEGV && !fault_was_fetch(context) && !is_dying() && activate_shadow(address, was_write)) {
    return;
  }
  if (signal == SIGSEGV && information->si_code == SEGV_ACCERR && was_write && is_being_copied(address)) {
    RAW_SYSCALL(SYS_sched_yield);
    return;
  }
  if (by_instruction) {
    stop_failed_copy();
  }
  const bool overflowed = signal == SIGSEGV && is_stack_overflow(address, stack_pointer(context));
  const struct kernel_action action = library_actions[signal];
  if (action.handler == SIG_IGN && !by_instruction) {
    return;
  }
  if (action.handler != SIG_DFL && action.handler != SIG_IGN && !is_dying() && !is_signal_stack_nearly_full(context) &&
      (!overflowed || (action.flags & SA_ONSTACK) != 0)) {
    call_library_handler(action, signal, information, context);
    return;
  }
  const struct cheri_jni_crash crash = {
      .death = overflowed ? CHERI_JNI_DIED_OF_STACK_OVERFLOW : CHERI_JNI_DIED_OF_SIGNAL,
      .number = signal,
      .code = information->si_code,
      .was_write = was_write,
      .address = address};
  die(&crash, context);
}

// /dev/null stands for the standard streams.
static bool can_wait(int file) {
  struct stat status = {0};
  return RAW_SYSCALL(SYS_fstat, file, &status) == 0 && !S_ISREG(status.st_mode) && status.st_rdev != makedev(1, 3);
}

static bool is_interruptible(long call, const ucontext_t* context) {
  const int command = (int)syscall_argument(context, 1);
  switch (call) {
    case SYS_accept:
    case SYS_accept4:
    case SYS_flock:
    case SYS_recvfrom:
    case SYS_recvmmsg:
    case SYS_recvmsg:
    case SYS_sendmmsg:
    case SYS_sendmsg:
    case SYS_sendto:
      return true;
    case SYS_preadv2:
    case SYS_pwritev2:
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
      return can_wait((int)syscall_argument(context, 0));
    case SYS_fcntl:
      return command == F_SETLKW || command == F_OFD_SETLKW;
    case SYS_futex:
      return (command & FUTEX_CMD_MASK) == FUTEX_WAIT || (command & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
    default:
      return false;
  }
}

// A signal can interrupt any call that waits for the supervisor, even stat, which never fails with EINTR on Linux. So
// the kernel is told to restart calls after every handler, and this undoes that for the calls that Linux interrupts.
static void interrupt_waiting_call(ucontext_t* context) {
  if (is_interruptible(restarting_syscall(context), context)) {
    cancel_restart(context, -EINTR);
  }
}

// A call such as sigsuspend can have blocked the signals that the runtime cannot work without.
static void on_library_signal(int signal, siginfo_t* information, void* context) {
  RAW_SYSCALL(SYS_rt_sigprocmask, SIG_UNBLOCK, &synchronous, NULL, sizeof synchronous);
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
  const uint64_t ignored = SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXFSZ);
  for (int number = 1; number < SIGSYS; ++number) {
    if ((kept & SIGNAL_BIT(number)) != 0 && sigaction(number, &action, NULL) != 0) {
      return false;
    }
    if (((ignored | meant_for_jvm) & SIGNAL_BIT(number)) != 0) {
      library_actions[number].handler = (ignored & SIGNAL_BIT(number)) != 0 ? SIG_IGN : jvm_handler;
      if (signal(number, SIG_IGN) == SIG_ERR) {
        return false;
      }
    }
  }
  sigset_t none;
  sigemptyset(&none);
  return sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

// For a signal that the runtime does not keep.
static void tell_kernel(int signal, struct kernel_action action) {
  if (action.handler == jvm_handler) {
    action.handler = SIG_IGN;
  } else if (action.handler != SIG_DFL && action.handler != SIG_IGN) {
    action.informed_handler = on_library_signal;
    action.flags |= SA_SIGINFO | SA_RESTART;
    if ((meant_for_jvm & SIGNAL_BIT(signal)) != 0) {
      give_notice(CHERI_JNI_NOTICE_SIGNAL_HANDLER);
    }
  }
  action.mask &= ~synchronous;
  RAW_SYSCALL(SYS_rt_sigaction, signal, &action, NULL, sizeof action.mask);
}

long emulate_sigaction(int signal, const struct kernel_action* action, struct kernel_action* previous) {
  if (signal < 1 || signal >= NSIG || (action != NULL && (signal == SIGKILL || signal == SIGSTOP))) {
    return -EINVAL;
  }
  const struct kernel_action before = library_actions[signal];
  if (action != NULL) {
    library_actions[signal] = *action;
    if ((kept & SIGNAL_BIT(signal)) == 0) {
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
  return process == own_process && library_actions[signal].handler == jvm_handler
             ? refuse_to_signal_jvm()
             : RAW_SYSCALL(SYS_kill, process, signal);
}

// Which of the signals that are meant for the JVM each thread leaves unblocked, with its ID in the upper half. Every
// thread sets its mask as it starts. One that has lost its place here counts as blocking them all.
static uint64_t unblocked_by_thread[4096];

static uint64_t* unblocked_by(pid_t thread) {
  return &unblocked_by_thread[(size_t)thread % (sizeof unblocked_by_thread / sizeof *unblocked_by_thread)];
}

static void note_own_mask(uint64_t mask) {
  const pid_t thread = (pid_t)RAW_SYSCALL(SYS_gettid);
  __atomic_store_n(unblocked_by(thread), (uint64_t)thread << 32 | (meant_for_jvm & ~mask), __ATOMIC_RELAXED);
}

// A thread that has the signal blocked may be going to wait for it.
static bool would_handle(pid_t thread, int signal, const ucontext_t* context) {
  if (thread == RAW_SYSCALL(SYS_gettid)) {
    return sigismember(&context->uc_sigmask, signal) == 0;
  }
  const uint64_t entry = __atomic_load_n(unblocked_by(thread), __ATOMIC_RELAXED);
  return (pid_t)(entry >> 32) == thread && (entry & SIGNAL_BIT(signal)) != 0;
}

// Before glibc 2.34, the C library's blocks every signal while it sends one, which would look like waiting for it.
EXPORTED int raise(int signal) {
  const int error = pthread_kill(pthread_self(), signal);
  errno = error != 0 ? error : errno;
  return error != 0 ? -1 : 0;
}

long emulate_tgkill(pid_t process, pid_t thread, int signal, const ucontext_t* context) {
  return library_actions[signal].handler == jvm_handler && would_handle(thread, signal, context)
             ? refuse_to_signal_jvm()
             : RAW_SYSCALL(SYS_tgkill, process, thread, signal);
}

// The mask that counts is the one that the return from this handler restores.
long emulate_sigprocmask(int how, const uint64_t* mask, uint64_t* previous, ucontext_t* context) {
  const uint64_t before = *mask_of(&context->uc_sigmask);
  if (mask != NULL) {
    if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) {
      return -EINVAL;
    }
    const uint64_t wanted = how == SIG_BLOCK ? before | *mask : how == SIG_UNBLOCK ? before & ~*mask : *mask;
    *mask_of(&context->uc_sigmask) = wanted & ~synchronous;
    note_own_mask(wanted);
  }
  if (previous != NULL) {
    *previous = before;
  }
  return 0;
}
