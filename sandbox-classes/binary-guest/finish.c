// Only exit itself knows every handler and their order. So it is called, and its last system call is turned back.
#include "sandbox-classes/binary-guest/finish.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "sandbox-classes/binary-guest/runtime.h"

static _Thread_local jmp_buf* finished;
static _Thread_local int finishing_depth;

void finish_library(void) {
  await_ending_threads();
  jmp_buf target;
  if (_setjmp(target) == 0) {
    finished = &target;
    finishing_depth = call_depth();
    exit(0);
  }
  finished = NULL;
}

// A handler that exits with a failure, or from a native call that Java made for it, is a fault as at any other time.
void return_if_finishing(int status, const ucontext_t* context) {
  if (finished != NULL && status == 0 && call_depth() == finishing_depth) {
    set_signal_mask(*mask_of(&context->uc_sigmask));
    _longjmp(*finished, 1);
  }
}

// The JVM does not tell its agents the status that it will exit with.
EXPORTED int on_exit(void (*handler)(int, void*), void* argument) {
  give_notice(CHERI_JNI_NOTICE_EXIT_STATUS);
  return ((__typeof__(on_exit)*)dlsym(RTLD_NEXT, "on_exit"))(handler, argument);
}
