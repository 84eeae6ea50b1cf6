// A sandbox that keeps things, leaks things, and does not always come back.
#include <stdatomic.h>
#include <stdlib.h>

#define CLASS lifecycle_Tenant
#include "tests/native/native_method.h"

static atomic_int count;
static jobject kept_reference;
static jbyte* kept_bytes;
static void* volatile last_block;

NATIVE(jint, count) { return ++count; }
NATIVE(jint, countInObject) { return ++count; }
NATIVE(void, abort) { abort(); }

NATIVE(jint, countAround, jobject callback) {
  run_java(env, callback);
  return ++count;
}

NATIVE(void, keepReference, jobject object) { kept_reference = (*env)->NewGlobalRef(env, object); }
NATIVE(jobject, keptReference) { return (*env)->NewLocalRef(env, kept_reference); }

NATIVE(jobject, keptReferenceAfter, jobject callback) {
  run_java(env, callback);
  return kept_reference;
}

NATIVE(void, deleteKeptReference) { (*env)->DeleteGlobalRef(env, kept_reference); }
NATIVE(jlong, referenceAsLong, jobject object) { return (jlong)(*env)->NewGlobalRef(env, object); }
NATIVE(jobject, referenceFromLong, jlong reference) { return (*env)->NewLocalRef(env, (jobject)reference); }

NATIVE(void, keepBuffer, jobject buffer) { kept_bytes = (*env)->GetDirectBufferAddress(env, buffer); }
NATIVE(void, keepElements, jbyteArray array) { kept_bytes = (*env)->GetByteArrayElements(env, array, NULL); }
NATIVE(void, releaseKeptElements, jbyteArray array) { (*env)->ReleaseByteArrayElements(env, array, kept_bytes, 0); }
NATIVE(jbyte, keptByte) { return kept_bytes[0]; }
NATIVE(void, forgetBytes) { kept_bytes = NULL; }

NATIVE(jlong, allocate, jint size, jbyte fill) {
  jbyte* block = malloc(size);
  for (jint index = 0; index < size; index += 512) {
    block[index] = fill;
  }
  last_block = block;
  return (jlong)block;
}

NATIVE(jbyte, byteAt, jlong address) { return *(volatile jbyte*)address; }

NATIVE(void, churn, jlong pairs) {
  for (jlong pair = 0; pair < pairs; ++pair) {
    void* volatile block = malloc(24);
    free(block);
  }
}

NATIVE(jint, useStack, jint bytes) {
  volatile char frame[bytes];
  for (jint index = bytes - 1; index >= 0; index -= 512) {
    frame[index] = 1;
  }
  return frame[bytes - 1];
}

static void spin(JNIEnv* env, jobject started, jintArray held) {
  if (started != NULL) {
    run_java(env, started);
  }
  volatile jint* elements = held == NULL ? NULL : (*env)->GetPrimitiveArrayCritical(env, held, NULL);
  while (1) {
    if (elements != NULL) {
      elements[0] = 1;
    }
  }
}

NATIVE(void, spin, jobject started, jintArray held) { spin(env, started, held); }
NATIVE(void, spinInObject, jobject started) { spin(env, started, NULL); }
NATIVE(void, spinInMethod, jobject started) { spin(env, started, NULL); }

NATIVE(jlong, sum, jintArray array) {
  const jsize length = (*env)->GetArrayLength(env, array);
  jint* elements = (*env)->GetIntArrayElements(env, array, NULL);
  jlong* total = calloc(1, sizeof *total);
  for (jsize index = 0; index < length; ++index) {
    *total += elements[index];
  }
  (*env)->ReleaseIntArrayElements(env, array, elements, JNI_ABORT);
  last_block = total;
  const jlong result = *total;
  free(total);
  return result;
}

// One thread frees and allocates blocks of many sizes while others write through whichever they last saw.
NATIVE(void, raceToFree, jint rounds) {
  static char* _Atomic shared;
  for (jint round = 0; round < rounds; ++round) {
    char* fresh = malloc(1 + (size_t)(round * 37 % 5000));
    last_block = fresh;
    free(atomic_exchange(&shared, fresh));
  }
}

NATIVE(void, raceToWrite, jint rounds, jint length) {
  for (jint round = 0; round < rounds; ++round) {
    char* block = last_block;
    for (jint index = 0; block != NULL && index < length; ++index) {
      block[index] = 0x55;
    }
  }
}
