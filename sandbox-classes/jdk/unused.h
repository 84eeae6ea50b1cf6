#pragma once

#include <jni.h>
#include <stdlib.h>

// A function that the loader must find, but whose callers never run in the sandbox.
#define UNUSED(name) \
  JNIEXPORT void name(void) { abort(); }
