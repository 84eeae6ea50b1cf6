// A library with a Java half of its own.
#define CLASS half_second_Neighbour
#include "tests/native/native_method.h"

static volatile int secret = 77;

NATIVE(jlong, secretAddress) { return (jlong)&secret; }

NATIVE(jint, secret) { return secret; }
