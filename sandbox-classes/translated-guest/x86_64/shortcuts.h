// The operations that gates.S may answer itself. Assembly and C share this header.
#pragma once

#define CHERI_JNI_EXCEPTION_OCCURRED (0x200 + 15)
#define CHERI_JNI_EXCEPTION_CHECK (0x200 + 228)

#ifndef __ASSEMBLER__
#include "sandbox-classes/binary-guest/requests.h"

_Static_assert(CHERI_JNI_EXCEPTION_OCCURRED == OPERATION(ExceptionOccurred), "as in jni.h");
_Static_assert(CHERI_JNI_EXCEPTION_CHECK == OPERATION(ExceptionCheck), "as in jni.h");
#endif
