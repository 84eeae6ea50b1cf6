// A signal can interrupt any call that waits for the supervisor, even stat, which never fails with EINTR on Linux. So
// the kernel is told to restart calls after every handler, and this undoes that for the calls that Linux interrupts.
#pragma once

#include <ucontext.h>

// For a handler that the library installed without SA_RESTART.
void interrupt_waiting_call(ucontext_t* context);
