#pragma once

#include <jni.h>

// The JNIEnv that the JPEG library is to use on this thread in place of the usual one, or null.
JNIEnv* environment_for_rows(void);
