// Small natives for FastPathTest, most of which never call JNI.
#include <stdlib.h>
#include <string.h>

#define CLASS jni_FastPathTest
#include "tests/native/native_method.h"

static jint calls;
static jobject remembered;
static jbyte* borrowed;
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
