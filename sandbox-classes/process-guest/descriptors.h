// Has the supervisor make the calls on descriptors of which this process has no copy. abi/process_descriptors.h has the
// scheme.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

// Has the calls that name a descriptor raise SIGSYS, unless they come through raw_syscall or direct_calls.h. Sets errno
// if it fails.
bool trap_descriptor_calls(void);

// Once there is a supervisor to ask. Until then, calls are left as they are.
void start_sharing_descriptors(void);

// Carries out a call with the arguments in `context`. It and the next two give the result or -errno.
typedef long call_maker(int number, ucontext_t* context);

// For every trapped call.
long emulate_with_descriptors(int number, ucontext_t* context, call_maker* make_call);

long close_descriptor(int number);
