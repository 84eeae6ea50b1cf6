// The sandbox's side of libcheri-jni/binary/loans/borrowed_buffers.h. Touching an inactive page of a loan faults,
// and the handler has the JVM bring it up to date. The kernel would fail with EFAULT instead, so system calls that name
// such pages are trapped too.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

// From the handler of SIGSEGV. Says whether the access will now succeed.
bool activate_shadow(uint64_t address, bool is_write);

// As CHERI_JNI_DEACTIVATE.
bool deactivate_shadow(uint64_t address, uint64_t size, bool even_if_in_use);

// From the handler of SIGSYS: makes the trapped call, with the shadow copies that it names kept active.
long call_with_shadows(int number, const ucontext_t* context);
