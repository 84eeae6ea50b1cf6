// Native methods that do next to nothing, so that what is measured is the crossing.
#include <jni.h>
#include <unistd.h>

#define NATIVE(result, method, ...) \
  JNIEXPORT result JNICALL Java_org_cherijni_bench_Calls_##method(JNIEnv* env, jobject self, ##__VA_ARGS__)

NATIVE(void, inGlobal) {}
NATIVE(void, inObject) {}
NATIVE(void, inMethod) {}
NATIVE(void, take, jobject first, jobject second, jobject third) {}
NATIVE(jint, lengthOf, jintArray array) { return (*env)->GetArrayLength(env, array); }
NATIVE(jint, getpid) { return getpid(); }

NATIVE(jint, borrow, jintArray array) {
  jint* elements = (*env)->GetIntArrayElements(env, array, NULL);
  const jint first = elements[0];
  (*env)->ReleaseIntArrayElements(env, array, elements, 0);
  return first;
}

NATIVE(jint, sum, jintArray array, jint length) {
  jint* elements = (*env)->GetIntArrayElements(env, array, NULL);
  unsigned total = 0;
  for (jint index = 0; index < length; ++index) {
    total += (unsigned)elements[index];
  }
  (*env)->ReleaseIntArrayElements(env, array, elements, JNI_ABORT);
  return (jint)total;
}

NATIVE(jlong, hold, jobject object) { return (jlong)(*env)->NewGlobalRef(env, object); }

NATIVE(jlong, replace, jlong reference, jobject object) {
  (*env)->DeleteGlobalRef(env, (jobject)reference);
  return (jlong)(*env)->NewGlobalRef(env, object);
}
