// Signals within a sandbox. The host delivers none: a bad access is a fault, and only raise calls a handler.
#include <signal.h>
#include <stdbool.h>

#include "sandbox-classes/libc/host.h"

static _sig_func_ptr handlers[NSIG];

static bool is_signal(int number) { return number > 0 && number < NSIG; }

int sigaction(int number, const struct sigaction* action, struct sigaction* old) {
  if (!is_signal(number) || (action != NULL && (number == SIGKILL || number == SIGSTOP))) {
    return fail(EINVAL);
  }
  const _sig_func_ptr previous = handlers[number];
  if (action != NULL) {
    handlers[number] = action->sa_handler;
  }
  if (old != NULL) {
    *old = (struct sigaction){.sa_handler = previous};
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
  const _sig_func_ptr handler = handlers[number];
  if (handler != SIG_DFL && handler != SIG_IGN) {
    handler(number);
  } else if (handler == SIG_DFL && number != SIGCHLD && number != SIGCONT && number != SIGURG && number != SIGWINCH) {
    HOST_CALL(CHERI_JNI_ABORT, "raised a signal that has no handler");
  }
  return 0;
}

int sigemptyset(sigset_t* set) { return *set = 0, 0; }
int sigfillset(sigset_t* set) { return *set = ~0UL, 0; }
int sigaddset(sigset_t* set, int number) { return is_signal(number) ? (*set |= 1UL << number, 0) : fail(EINVAL); }
int sigdelset(sigset_t* set, int number) { return is_signal(number) ? (*set &= ~(1UL << number), 0) : fail(EINVAL); }
int sigismember(const sigset_t* set, int number) {
  return is_signal(number) ? (int)(*set >> number & 1) : fail(EINVAL);
}
