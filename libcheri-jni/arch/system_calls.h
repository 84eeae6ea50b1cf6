// Picks this processor's system_calls.h. Code outside this folder names no processor.
#pragma once

#if defined(__x86_64__)
#include "libcheri-jni/arch/x86_64/system_calls.h"
#endif
