// Has the JVM log a difference from plain JNI.
#pragma once

#include "libcheri-jni/abi/process_notices.h"

// Safe in a signal handler, and leaves errno alone. A repeat costs nothing.
void give_notice(enum cheri_jni_notice notice);
