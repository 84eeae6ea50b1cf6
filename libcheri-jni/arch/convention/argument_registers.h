// Picks this processor's calling convention. It is a folder of its own because abi/ uses it, and the rest of arch/ uses
// abi/.
#pragma once

#if defined(__x86_64__)
#include "libcheri-jni/arch/convention/x86_64.h"
#endif
