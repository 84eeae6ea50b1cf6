// A second sandbox, which another's faults must leave alone.
#define CLASS faults_Bystander
#include "tests/native/native_method.h"

static jint count;

NATIVE(jint, count) { return ++count; }

// Keeps a local and an array across the callback.
NATIVE(jint, callBack, jobject callback, jintArray array) {
  volatile jint local[2] = {count, 0};
  jint* elements = (*env)->GetIntArrayElements(env, array, NULL);
  run_java(env, callback);
  elements[0] += 1;
  (*env)->ReleaseIntArrayElements(env, array, elements, 0);
  return local[0];
}
