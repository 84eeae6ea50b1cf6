// An ordinary library in the JVM, which also offers a function for an annotated method.
#define CLASS binding_Rivalry
#include "tests/native/native_method.h"

NATIVE(jint, unannotated) { return 1; }
NATIVE(jint, annotated) { return -1; }
NATIVE(jint, annotatedButMissing) { return -1; }

NATIVE(void, registerOwn) {
  const JNINativeMethod method = {"annotated", "()I", (void*)NATIVE_NAME(CLASS, annotated)};
  (*env)->RegisterNatives(env, self, &method, 1);
}

NATIVE(void, unregisterAll) { (*env)->UnregisterNatives(env, self); }
