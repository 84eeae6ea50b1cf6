// One mistake to a function. Sizes and indices come from Java, so that the compiler cannot see the mistakes coming.
#include <stdlib.h>

#define CLASS faults_Faulty
#include "tests/native/native_method.h"

static jint count;
static jint table[4];
static char* volatile block;
static jobject kept;

NATIVE(jint, count) { return ++count; }

NATIVE(jint, readArray, jintArray array, jint index) {
  jint* elements = (*env)->GetIntArrayElements(env, array, NULL);
  const jint value = elements[index];
  (*env)->ReleaseIntArrayElements(env, array, elements, JNI_ABORT);
  return value;
}

NATIVE(void, writeArray, jbyteArray array, jint index) {
  jbyte* elements = (*env)->GetPrimitiveArrayCritical(env, array, NULL);
  elements[index] = 1;
  (*env)->ReleasePrimitiveArrayCritical(env, array, elements, 0);
}

NATIVE(void, writeHeap, jint size, jint index) {
  block = malloc(size);
  block[index] = 1;
  free(block);
}

NATIVE(jint, writeGlobal, jint index) {
  table[index] = 1;
  return table[0];
}

NATIVE(jint, writeLocal, jint index) {
  volatile jint local[4] = {0};
  local[index] = 1;
  return local[0];
}

NATIVE(jint, readAt, jlong address) { return *(volatile jint*)address; }

NATIVE(jint, useAfterFree) {
  block = calloc(1, 16);
  free(block);
  return block[0];
}

NATIVE(void, doubleFree) {
  block = malloc(16);
  free(block);
  free(block);
}

static jint twice(jint value) { return 2 * value; }
static double half(double value) { return value / 2; }

NATIVE(jint, callThrough, jint which) {
  void* volatile targets[] = {(void*)twice, (void*)half, table};
  return ((jint(*)(jint))targets[which])(21);
}

static jint descend(jint depth, const volatile jint* above) {
  volatile jint here = *above + 1;
  return depth == 0 ? here : descend(depth - 1, &here) ^ here;
}

NATIVE(jint, recurse, jint depth) { return descend(depth, &count); }

NATIVE(jint, divide, jint dividend, jint divisor) { return dividend / divisor; }

NATIVE(void, abort) { abort(); }

NATIVE(void, exit, jint status) { exit(status); }

NATIVE(void, borrowThenAbort, jobject monitor, jbyteArray array, jobject buffer) {
  kept = (*env)->NewGlobalRef(env, monitor);
  (*env)->MonitorEnter(env, monitor);
  (*env)->GetDirectBufferAddress(env, buffer);
  (*env)->GetByteArrayElements(env, array, NULL);
  (*env)->GetPrimitiveArrayCritical(env, array, NULL);
  abort();
}

NATIVE(jint, callBack, jobject callback) {
  run_java(env, callback);
  return ++count;
}

NATIVE(void, callBackThenAbort, jobject callback) {
  run_java(env, callback);
  abort();
}
