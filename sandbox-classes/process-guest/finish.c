// Only exit itself knows every handler and their order. So it is called, and its last system call is turned back.
#include "sandbox-classes/process-guest/finish.h"

#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "sandbox-classes/process-guest/channels.h"
#include "sandbox-classes/process-guest/host.h"

static _Thread_local jmp_buf* finished;
static _Thread_local int finishing_depth;

void finish_library(void) {
  await_ending_threads();
  jmp_buf target;
  if (_setjmp(target) == 0) {
    finished = &target;
    finishing_depth = conversation_depth();
    exit(0);
  }
  finished = NULL;
}

// A handler that exits with a failure, or from a native call that Java made for it, is a fault as at any other time.
void return_if_finishing(int status, const ucontext_t* context) {
  if (finished != NULL && status == 0 && conversation_depth() == finishing_depth) {
    GATE(SYS_rt_sigprocmask, SIG_SETMASK, &context->uc_sigmask, NULL, sizeof(uint64_t));
    _longjmp(*finished, 1);
  }
}
