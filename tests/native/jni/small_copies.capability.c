// Natives for SmallCopyTest. Each makes the claim that only the compiler should, whatever it then does with the
// elements.
#include <cheri-jni/operations.h>
#include <stddef.h>

#define CLASS jni_SmallCopyTest
#include "tests/native/native_method.h"

typedef unsigned long word;
word __cheri_jni_host_call(word operation, word first, word second, word third, word fourth, word fifth);

enum { WRITES = 2 };
#define TAKE(Type, array)                                                                                      \
  ((void*)__cheri_jni_host_call(                                                                               \
      CHERI_JNI_ENV_FUNCTION + offsetof(struct JNINativeInterface_, Get##Type##ArrayElements) / sizeof(void*), \
      (word)(array), 0, WRITES, 0, 0))
#define RELEASE(array, elements, mode) (*env)->ReleaseIntArrayElements(env, array, (jint*)(elements), mode)

static volatile jint* kept;
static jintArray kept_array;
static volatile jint is_looping;

NATIVE(jint, isLooping) { return is_looping; }

NATIVE(jint, reverse, jintArray from, jintArray to) {
  const jsize length = (*env)->GetArrayLength(env, from);
  const jint* source = TAKE(Int, from);
  jint* target = TAKE(Int, to);
  for (jsize index = 0; index < length; ++index) {
    target[index] = source[length - 1 - index];
  }
  RELEASE(from, source, JNI_ABORT);
  RELEASE(to, target, 0);
  return length;
}

NATIVE(void, swap, jbyteArray bytes, jdoubleArray doubles) {
  jbyte* small = TAKE(Byte, bytes);
  jdouble* large = TAKE(Double, doubles);
  const jbyte last = small[2];
  small[2] = (jbyte)large[1];
  large[1] = last;
  (*env)->ReleaseByteArrayElements(env, bytes, small, 0);
  (*env)->ReleaseDoubleArrayElements(env, doubles, large, 0);
}

// In the order of SmallCopyTest.Use.
enum use {
  WELL,
  COMMIT_THEN_ABORT,
  WRITE_BEFORE,
  WRITE_AFTER,
  READ_AFTER_RELEASE,
  RELEASE_TWICE,
  RELEASE_TO_OTHER,
  KEEP,
  READ_KEPT,
  LENGTH_OF_KEPT,
  TAKE_AS_LONGS,
  LENGTH_OF_OBJECT,
  TAKE_OBJECT,
  CALL_BACK,
  ASK_FOR_EVER,
  WRITE_FOR_EVER,
  RELEASE_AS_LONGS,
  TAKE_TWICE,
};

NATIVE(jint, use, jint how, jintArray array, jintArray other, jobject object) {
  volatile jint* elements = TAKE(Int, array);
  elements[0] = 9;
  switch ((enum use)how) {
    case WELL:
      break;
    case COMMIT_THEN_ABORT:
      RELEASE(array, elements, JNI_COMMIT);
      elements[1] = 9;
      break;
    case WRITE_BEFORE:
      return elements[-1] = 9;
    case WRITE_AFTER:
      return elements[(*env)->GetArrayLength(env, array)] = 9;
    case READ_AFTER_RELEASE:
      RELEASE(array, elements, JNI_ABORT);
      return elements[0];
    case RELEASE_TWICE:
      RELEASE(array, elements, JNI_ABORT);
      RELEASE(array, elements, 0);
      return 0;
    case RELEASE_TO_OTHER:
      RELEASE(other, elements, 0);
      return 0;
    case KEEP:
      kept = elements;
      kept_array = array;
      return 0;
    case READ_KEPT:
      return kept[0];
    case LENGTH_OF_KEPT:
      return (*env)->GetArrayLength(env, kept_array);
    case TAKE_AS_LONGS:
      return TAKE(Long, other) != NULL;
    case LENGTH_OF_OBJECT:
      return (*env)->GetArrayLength(env, object);
    case TAKE_OBJECT:
      return TAKE(Int, object) != NULL;
    case CALL_BACK:
      run_java(env, object);
      RELEASE(array, elements, 0);
      return 0;
    case ASK_FOR_EVER:
      RELEASE(array, elements, JNI_ABORT);
      for (is_looping = 1;;) {
        (*env)->GetArrayLength(env, array);
      }
    case WRITE_FOR_EVER:
      for (is_looping = 1;;) {
        ++elements[0];
      }
    case RELEASE_AS_LONGS:
      (*env)->ReleaseLongArrayElements(env, array, (jlong*)elements, 0);
      return 0;
    case TAKE_TWICE:
      RELEASE(array, TAKE(Int, array), JNI_ABORT);
      RELEASE(array, elements, 0);
      return 0;
  }
  const jint second = elements[1];
  RELEASE(array, elements, JNI_ABORT);
  return second;
}
