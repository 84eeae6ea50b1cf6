#include "sandbox-classes/translated-guest/delivery.h"

#include <errno.h>
#include <stddef.h>

#include "sandbox-classes/binary-guest/crash.h"
#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/translated-guest/entries.h"
#include "sandbox-classes/translated-guest/pending_signals.h"
#include "sandbox-classes/translated-guest/x86_64/gates.h"

enum { NO_SYSCALL = -1 };

// A sandbox cannot stop the JVM, so the signals that would do that count as ignored too.
static const uint64_t ignored_by_default = SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) |
                                           SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) |
                                           SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU);
static const uint64_t unblockable = SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP);

static struct kernel_action actions[NSIG];
static long (*serve_trapped_call)(int, ucontext_t*);

static _Thread_local struct {
  volatile bool is_waiting;
  volatile bool is_interrupted;
  bool has_delivery_mask;
  uint64_t delivery_mask;
} own;

void prepare_delivery(long (*serve)(int, ucontext_t*)) { serve_trapped_call = serve; }

void exchange_action(int signal, const struct kernel_action* action, struct kernel_action* previous) {
  *previous = actions[signal];
  if (action != NULL) {
    actions[signal] = *action;
  }
}

uint64_t change_mask(uint64_t mask) {
  const uint64_t previous = exchange_mask(mask);
  if ((pending_signals() & ~mask) != 0) {
    host_call(CHERI_JNI_INTERRUPT, (uint64_t)RAW_SYSCALL(SYS_gettid), 0);
  }
  return previous;
}

long wait_in_host(uint64_t signals, long number, const long arguments[6]) {
  const uint64_t previous = exchange_mask(ALL_SIGNALS);
  own.is_waiting = true;
  await_signals(signals);
  long result = -EINTR;
  do {
    own.is_interrupted = false;
    result =
        (pending_signals() & signals) != 0 ? -EINTR : interruptible_syscall(number, arguments, &own.is_interrupted);
  } while (result == -EINTR && (pending_signals() & signals) == 0);
  await_signals(0);
  own.is_waiting = false;
  exchange_mask(previous);
  return result;
}

void deliver_under_mask(uint64_t mask) {
  own.has_delivery_mask = true;
  own.delivery_mask = mask;
}

static struct cheri_jni_signal_frame* frame_of(ucontext_t* context) {
  return (struct cheri_jni_signal_frame*)((char*)context - offsetof(struct cheri_jni_signal_frame, context));
}

// Linux never makes these again once a handler has run.
static bool ends_at_any_handler(long call) {
  return call == SYS_poll || call == SYS_ppoll || call == SYS_select || call == SYS_pselect6 ||
         call == SYS_epoll_wait || call == SYS_epoll_pwait || call == SYS_epoll_pwait2;
}

static void leave(struct cheri_jni_signal_frame* frame, uint64_t mask, long interrupted_call);

static void run_handler(struct cheri_jni_signal_frame* frame, void* handler, uint64_t mask) {
  change_mask(mask & ~unblockable);
  ((void (*)(int, siginfo_t*, void*))handler)(frame->information.si_signo, &frame->information, &frame->context);
  exchange_mask(ALL_SIGNALS);
  leave(frame, *mask_of(&frame->context.uc_sigmask), NO_SYSCALL);
}

// For the frame's signal, which has a handler. The host has put the frame on the signal stack, if there is one.
static void start_handler(struct cheri_jni_signal_frame* frame, struct kernel_action action, uint64_t mask) {
  const int signal = frame->information.si_signo;
  if ((action.flags & SA_RESETHAND) != 0) {
    actions[signal].handler = SIG_DFL;
  }
  mask |= action.mask | ((action.flags & SA_NODEFER) != 0 ? 0 : SIGNAL_BIT(signal));
  if ((action.flags & SA_ONSTACK) == 0 && frame->context.uc_stack.ss_flags == 0) {
    struct cheri_jni_signal_frame* moved = frame_below(stack_pointer(&frame->context));
    *moved = *frame;
    moved->context.uc_mcontext.fpregs = (fpregset_t)moved->vectors;
    frame = moved;
  }
  enter_on_frame(frame, (void*)action.informed_handler, mask, run_handler);
}

static void die_of(struct cheri_jni_signal_frame* frame) {
  const siginfo_t* information = &frame->information;
  die(
      &(struct cheri_jni_crash){
          .death = CHERI_JNI_DIED_OF_SIGNAL, .number = information->si_signo, .code = information->si_code},
      &frame->context);
}

// Starts with all signals blocked. Runs the handlers of those that `mask` lets through, and sets the frame's mask.
static void leave(struct cheri_jni_signal_frame* frame, uint64_t mask, long interrupted_call) {
  ucontext_t* context = &frame->context;
  while (take_signal(~mask | (mask != ALL_SIGNALS ? unblockable : 0), &frame->information)) {
    const struct kernel_action action = actions[frame->information.si_signo];
    if (action.handler == SIG_DFL && (ignored_by_default & SIGNAL_BIT(frame->information.si_signo)) == 0) {
      die_of(frame);
    }
    if (action.handler != SIG_DFL && action.handler != SIG_IGN) {
      if (interrupted_call != NO_SYSCALL && (action.flags & SA_RESTART) != 0 &&
          !ends_at_any_handler(interrupted_call)) {
        restart_syscall(context, interrupted_call);
      }
      start_handler(frame, action, mask);
    }
  }
  if (interrupted_call != NO_SYSCALL) {
    restart_syscall(context, interrupted_call);
  }
  change_mask(*mask_of(&context->uc_sigmask));
}

static void on_trapped_call(int number, ucontext_t* context) {
  const int saved_errno = errno;
  const long result = serve_trapped_call(number, context);
  exchange_mask(ALL_SIGNALS);
  errno = saved_errno;
  set_syscall_result(context, result == RESTART_SYSCALL ? -EINTR : result);
  const uint64_t mask = own.has_delivery_mask ? own.delivery_mask : *mask_of(&context->uc_sigmask);
  own.has_delivery_mask = false;
  leave(frame_of(context), mask, result == RESTART_SYSCALL ? number : NO_SYSCALL);
}

static void on_interruption(const siginfo_t* information, ucontext_t* context) {
  long call = information->si_code == CHERI_JNI_IN_SYSTEM_CALL ? information->si_syscall : NO_SYSCALL;
  if (own.is_waiting) {
    own.is_interrupted = true;
    call = NO_SYSCALL;
    if (instruction_pointer(context) >= (uint64_t)interruptible_begin &&
        instruction_pointer(context) < (uint64_t)interruptible_end) {
      set_instruction_pointer(context, interruptible_failure);
    }
  }
  leave(frame_of(context), *mask_of(&context->uc_sigmask), call);
}

void on_host_signal(int signal, siginfo_t* information, ucontext_t* context) {
  const uint64_t mask = *mask_of(&context->uc_sigmask) = exchange_mask(ALL_SIGNALS);
  if (signal == 0) {
    on_interruption(information, context);
  } else if (signal == SIGPIPE) {
    send_signal((pid_t)RAW_SYSCALL(SYS_gettid), information, NULL);
    leave(frame_of(context), mask, NO_SYSCALL);
  } else if (signal == SIGSYS && information->si_code == CHERI_JNI_IN_SYSTEM_CALL) {
    on_trapped_call(information->si_syscall, context);
  } else {
    find_own_channel();
    if (signal == SIGSYS) {
      stop_with_traces(information, context);
    }
    // No mask holds back what an instruction raises.
    if (actions[signal].handler == SIG_DFL || actions[signal].handler == SIG_IGN) {
      die_of(frame_of(context));
    }
    start_handler(frame_of(context), actions[signal], mask);
  }
}
