// The runtime keeps the signals of crashes for itself, and calls the library's handlers for them. So it can report a
// crash whatever the library installs or blocks.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#include "sandbox-classes/binary-guest/x86_64/context.h"

// Before system calls are trapped, and with all signals blocked until now. Sets errno if it fails.
bool install_signal_handlers(void);

// In place of the system calls. They give 0 or -errno.
long emulate_sigaction(int signal, const struct kernel_action* action, struct kernel_action* previous);
long emulate_sigprocmask(int how, const uint64_t* mask, uint64_t* previous, ucontext_t* context);

// These only for signals up to SIGTERM.
long emulate_kill(pid_t process, int signal);
long emulate_tgkill(pid_t process, pid_t thread, int signal, const ucontext_t* context);
