// Signals within a sandbox. The host delivers none: a bad access is a fault, and only raise calls a handler.
#include <signal.h>
#include <stdbool.h>

#include "sandbox-classes/libc/host.h"

static struct sigaction actions[NSIG];

static bool is_signal(int number) { return number > 0 && number < NSIG; }

// The broker raises no SIGPIPE, which is the same as ignoring it.
static bool is_sent_by_system(int number, _sig_func_ptr handler) {
  return number != SIGUSR1 && number != SIGUSR2 && number != SIGABRT && (number != SIGPIPE || handler != SIG_IGN);
}

int sigaction(int number, const struct sigaction* action, struct sigaction* old) {
  if (!is_signal(number) || (action != NULL && (number == SIGKILL || number == SIGSTOP))) {
    return fail(EINVAL);
  }
  const struct sigaction previous = actions[number];
  if (action != NULL) {
    actions[number] = *action;
    // The call does not fail, as raise can still use the handler.
    if (action->sa_handler != SIG_DFL && is_sent_by_system(number, action->sa_handler)) {
      unsupported("handle or ignore a signal that comes from outside it");
    }
  }
  if (old != NULL) {
    *old = previous;
  }
  return 0;
}

_sig_func_ptr signal(int number, _sig_func_ptr handler) {
  struct sigaction action = {.sa_handler = handler};
  return sigaction(number, &action, &action) == 0 ? action.sa_handler : SIG_ERR;
}

int raise(int number) {
  if (!is_signal(number)) {
    return fail(EINVAL);
  }
  const _sig_func_ptr handler = actions[number].sa_handler;
  if (handler != SIG_DFL && handler != SIG_IGN) {
    handler(number);
  } else if (handler == SIG_DFL && number != SIGCHLD && number != SIGCONT && number != SIGURG && number != SIGWINCH) {
    HOST_CALL(CHERI_JNI_ABORT, "raised a signal that has no handler");
  }
  return 0;
}

void __cheri_jni_handle_abort(void) {
  const _sig_func_ptr handler = actions[SIGABRT].sa_handler;
  actions[SIGABRT].sa_handler = SIG_DFL;  // The handler may call abort again.
  if (handler != SIG_DFL && handler != SIG_IGN) {
    handler(SIGABRT);
  }
}

int sigemptyset(sigset_t* set) { return *set = 0, 0; }
int sigfillset(sigset_t* set) { return *set = ~0UL, 0; }
int sigaddset(sigset_t* set, int number) { return is_signal(number) ? (*set |= 1UL << number, 0) : fail(EINVAL); }
int sigdelset(sigset_t* set, int number) { return is_signal(number) ? (*set &= ~(1UL << number), 0) : fail(EINVAL); }
int sigismember(const sigset_t* set, int number) {
  return is_signal(number) ? (int)(*set >> number & 1) : fail(EINVAL);
}
