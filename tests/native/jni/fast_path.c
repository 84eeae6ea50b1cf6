// Small natives for FastPathTest, most of which never call JNI.
#include <stdlib.h>
#include <string.h>

#define CLASS jni_FastPathTest
#include "tests/native/native_method.h"

static jint calls;
static jobject remembered;
static jbyte* borrowed;
static jbyte* buffer;
static volatile jint* volatile nowhere;
static void* volatile ballast;

NATIVE(jint, count) { return ++calls; }

NATIVE(jobject, pick, jint which, jobject first, jobject second, jobject third) {
  const jobject all[] = {self, first, second, third};
  return all[which];
}

NATIVE(jdouble, mix, jbyte small, jfloat part, jintArray array, jdouble whole, jlong large, jchar letter) {
  return small + (jdouble)part + (array == NULL ? 0 : (*env)->GetArrayLength(env, array)) + whole + (jdouble)large +
         letter;
}

NATIVE(void, remember, jobject object) { remembered = object; }

NATIVE(jint, lengthOfRemembered, jobject other) {
  return remembered == NULL ? 0 : (*env)->GetArrayLength(env, remembered);
}

NATIVE(jint, lengthAfter, jobject task, jintArray array) {
  run_java(env, task);
  return (*env)->GetArrayLength(env, array);
}

NATIVE(void, misbehave, jint how) {
  if (how == 1) {
    *nowhere = 1;
  }
  while (how == 2) {
    nowhere = NULL;
  }
}

NATIVE(jint, countInObject, jobject task) {
  if (task != NULL) {
    run_java(env, task);
  }
  return ++calls;
}

NATIVE(void, misbehaveInObject, jint how) { NATIVE_NAME(CLASS, misbehave)(env, self, how); }

NATIVE(jdouble, mixInObject, jbyte small, jfloat part, jintArray array, jdouble whole, jlong large, jchar letter) {
  return NATIVE_NAME(CLASS, mix)(env, self, small, part, array, whole, large, letter);
}

NATIVE(jint, borrow, jbyteArray array) {
  if (array != NULL) {
    borrowed = (*env)->GetPrimitiveArrayCritical(env, array, NULL);
  }
  return borrowed == NULL ? -1 : borrowed[0];
}

NATIVE(void, dropLoan) { borrowed = NULL; }

// Gives scans a reason to run, and something to take their time over.
NATIVE(void, weighDown, jint size) {
  remembered = (*env)->NewGlobalRef(env, self);
  ballast = memset(malloc(size), 1, size);
}

static jint minus_one(JNIEnv* env, jobject self) { return -1; }

NATIVE(void, rebindCount) {
  const JNINativeMethod method = {"count", "()I", minus_one};
  (*env)->RegisterNatives(env, self, &method, 1);
}

NATIVE(void, unbind) { (*env)->UnregisterNatives(env, self); }

static jlong bits_of(double value) {
  jlong bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

#define ALL_REGISTERS                                                                                              \
  jlong a, jlong b, jlong c, jlong d, double f0, double f1, double f2, double f3, double f4, double f5, double f6, \
      double f7
#define LATER_REGISTERS \
  (c | d | bits_of(f1) | bits_of(f2) | bits_of(f3) | bits_of(f4) | bits_of(f5) | bits_of(f6) | bits_of(f7))

// These give the bits that differ from (byte -3, char 0xFFFF, float 0.5), and from no arguments at all.
NATIVE(jlong, leftovers, ALL_REGISTERS) {
  return (a ^ -3) | (b ^ 0xFFFF) | (bits_of(f0) ^ 0x3F000000) | LATER_REGISTERS;
}
NATIVE(jlong, leftoversOfNothing, ALL_REGISTERS) { return a | b | bits_of(f0) | LATER_REGISTERS; }

NATIVE(void, keepBuffer, jobject given) { buffer = (*env)->GetDirectBufferAddress(env, given); }

static void mark_buffer(void) { buffer[1] = 1; }

NATIVE(void, markAtExit, jobject flags) {
  buffer = (*env)->GetDirectBufferAddress(env, flags);
  atexit(mark_buffer);
}

NATIVE(void, raiseFlagUntilLowered, jbyte flag) {
  volatile jbyte* shared = buffer;
  for (*shared = flag; *shared != 0;) {
  }
}

// Gives what was there before. Adding nothing does not touch the buffer.
NATIVE(jint, addToBuffer, jint amount) {
  if (amount == 0) {
    return -1;
  }
  const jbyte before = *buffer;
  *buffer = (jbyte)(before + amount);
  return before;
}
