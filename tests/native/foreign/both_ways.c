// Java calls this library through JNI and through the foreign-function API.
// Link with -rdynamic
#define CLASS foreign_binding_Scenarios
#include "tests/native/native_method.h"

static int shared;

NATIVE(jint, nextByJni) { return ++shared; }

JNIEXPORT int next_by_downcall(void) { return ++shared; }

NATIVE(jlong, functionByJni) { return (jlong)next_by_downcall; }
