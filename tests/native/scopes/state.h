// State in a global and on the heap. Two sandbox classes are made of this.
#include <stdlib.h>

#define CLASS scopes_State
#include "tests/native/native_method.h"

static jint in_global;
static jint* on_heap;
static jint loads;

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* vm, void* reserved) {
  ++loads;
  on_heap = calloc(1, sizeof *on_heap);
  return JNI_VERSION_1_8;
}

// Gives the last value, or -1 if the instance is not set up exactly once or has lost half of its state.
static jint exchange(jint value) {
  const jint old = loads == 1 && in_global == *on_heap ? in_global : -1;
  in_global = value;
  *on_heap = value;
  return old;
}
