// Uses of JNI that a process sandbox serves in some other way than by a round trip and a whole copy.
#include <pthread.h>
#include <unistd.h>

#define CLASS process_Borrower
#include "tests/native/native_method.h"

static jfieldID count_field;
static volatile jbyte flag;

static void wait_for_java(void) {
  for (flag = 1; flag != 2;) {
    usleep(100);
  }
}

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
  wait_for_java();
}

// Adds up the first string's bytes `times` times, and the second one's characters. Java runs `task` while they are
// held.
NATIVE(jint, sumTexts, jstring first, jstring second, jint times, jobject task) {
  jint sum = 0;
  while (times-- != 0) {
    jboolean is_copy = JNI_FALSE;
    const char* bytes = (*env)->GetStringUTFChars(env, first, &is_copy);
    const jchar* characters = (*env)->GetStringChars(env, second, NULL);
    if (task != NULL) {
      run_java(env, task);
    }
    for (const char* each = bytes; is_copy && *each != 0; ++each) {
      sum += (unsigned char)*each;
    }
    for (const jchar* each = characters; *each != 0; ++each) {
      sum += *each;
    }
    (*env)->ReleaseStringUTFChars(env, first, bytes);
    (*env)->ReleaseStringChars(env, second, characters);
  }
  return sum;
}

NATIVE(void, readAndWait, jstring text, jboolean waits) {
  (*env)->ReleaseStringUTFChars(env, text, (*env)->GetStringUTFChars(env, text, NULL));
  if (waits) {
    wait_for_java();
  }
}

// Each element from `start` on gets its index, `step` at a time, from one buffer.
NATIVE(jintArray, fillNew, jint length, jint start, jint count, jint step) {
  jintArray array = (*env)->NewIntArray(env, length);
  jint buffer[4096];
  for (jint at = start; at < start + count; at += step) {
    for (jint i = 0; i < step; ++i) {
      buffer[i] = at + i;
    }
    (*env)->SetIntArrayRegion(env, array, at, step, buffer);
    if ((*env)->ExceptionCheck(env)) {
      return NULL;
    }
  }
  return array;
}

NATIVE(void, publishFillAndWait) {
  jfieldID field = (*env)->GetFieldID(env, (*env)->GetObjectClass(env, self), "published", "[I");
  jintArray array = (*env)->NewIntArray(env, 1);
  (*env)->SetObjectField(env, self, field, array);
  (*env)->SetIntArrayRegion(env, array, 0, 1, &(jint){7});
  wait_for_java();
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
