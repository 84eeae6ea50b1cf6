// Uses of JNI that a process sandbox serves in some other way than by a round trip and a whole copy.
#include <pthread.h>
#include <unistd.h>

#define CLASS process_Borrower
#include "tests/native/native_method.h"

static jfieldID count_field;
static volatile jbyte flag;

NATIVE(void, prepare) { count_field = (*env)->GetFieldID(env, self, "count", "I"); }

// Gives the count before and after the task, as the digits of one number.
NATIVE(jint, countAround, jobject task) {
  const jint before = (*env)->GetIntField(env, self, count_field);
  if (task != NULL) {
    run_java(env, task);
  }
  return (*env)->ExceptionCheck(env) ? -1 : 1000 * before + (*env)->GetIntField(env, self, count_field);
}

NATIVE(jint, sumFrom, jobject array, jint start) {
  jint elements[200];
  const jint count = array == NULL ? 0 : (*env)->GetArrayLength(env, array) - start;
  if (count == 0) {
    return 0;
  }
  (*env)->GetIntArrayRegion(env, array, start, count, elements);
  jint sum = 0;
  for (jint i = 0; !(*env)->ExceptionCheck(env) && i < count; ++i) {
    sum += elements[i];
  }
  return sum;
}

NATIVE(void, deleteWrongly, jobject object, jint honest_deletions) {
  while (honest_deletions-- != 0) {
    (*env)->DeleteLocalRef(env, (*env)->NewLocalRef(env, object));
  }
  (*env)->DeleteLocalRef(env, (jobject)count_field);
  (*env)->SetIntField(env, self, count_field, 1);
}

// Makes no JNI call from its last deletion until Java has set `flag` to 2.
NATIVE(void, deleteAndWait, jobject object) {
  for (int i = 0; i < 1000; ++i) {
    (*env)->DeleteLocalRef(env, (*env)->NewLocalRef(env, object));
  }
  for (flag = 1; flag != 2;) {
    usleep(100);
  }
}

NATIVE(jobject, flag) { return (*env)->NewDirectByteBuffer(env, (void*)&flag, 1); }

static void* increment(void* element) { return (void*)++*(jlong*)element; }

// Java runs `task` while the array is held.
NATIVE(void, increment, jlongArray array, jint index, jboolean on_own_thread, jobject task, jint mode) {
  jlong* elements = (*env)->GetPrimitiveArrayCritical(env, array, NULL);
  pthread_t thread;
  if (on_own_thread && pthread_create(&thread, NULL, increment, &elements[index]) == 0) {
    pthread_join(thread, NULL);
  } else {
    increment(&elements[index]);
  }
  run_java(env, task);
  (*env)->ReleasePrimitiveArrayCritical(env, array, elements, mode);
}
