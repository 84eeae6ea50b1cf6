// Picks this processor's assembly_constants.h. Code outside this folder names no processor.
#pragma once

#if defined(__x86_64__)
#include "libcheri-jni/arch/x86_64/assembly_constants.h"
#endif
