// Gives each of the library's descriptors a number that the JVM has reserved, and refuses the JVM's own numbers.
// abi/process_descriptors.h has the scheme.
#pragma once

#include <stdbool.h>
#include <ucontext.h>

// Has the calls that make, close or may misname a descriptor raise SIGSYS, unless they come through raw_syscall. Sets
// errno if it fails.
bool trap_descriptor_calls(void);

// Once there is a supervisor to ask. Until then, calls are left as they are.
void start_numbering_descriptors(void);

// For every trapped call. `make_call` carries it out as the library made it. Both give the result or -errno.
long emulate_with_descriptors(int number, ucontext_t* context, long (*make_call)(int number, ucontext_t* context));
