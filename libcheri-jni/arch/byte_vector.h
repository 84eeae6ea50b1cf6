// Picks this processor's byte_vector.h. Code outside this folder names no processor.
#pragma once

#if defined(__x86_64__)
#include "libcheri-jni/arch/x86_64/byte_vector.h"
#endif
