// Ways to use two arrays, which may be one. Each gives what it saw. See ArrayPatternTest.java.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define CLASS jni_ArrayPatterns
#include "tests/native/native_method.h"

#define PATTERN(name) NATIVE(jint, name, jintArray a, jintArray b, jobject task)
#define GET(array) (*env)->GetIntArrayElements(env, array, NULL)
#define RELEASE(array, elements, mode) (*env)->ReleaseIntArrayElements(env, array, elements, mode)
#define OPEN(array) ((jint*)(*env)->GetPrimitiveArrayCritical(env, array, NULL))
#define CLOSE(array, elements, mode) (*env)->ReleasePrimitiveArrayCritical(env, array, elements, mode)

// In a capability sandbox, only the pointer to an array in place or in the thread's buffer has its top bit set.
static jboolean was_in_place;
#define NOTE(elements) (was_in_place = (intptr_t)(elements) < 0)

NATIVE(jboolean, wasInPlace) {
  const jboolean result = was_in_place;
  was_in_place = JNI_FALSE;
  return result;
}

static jint* kept;
static const jint nine = 9;

__attribute__((noinline)) static jint add_up(const jint* values, jsize count) {
  jint total = 0;
  for (jsize index = 0; index < count; ++index) {
    total += values[index];
  }
  return total;
}

__attribute__((noinline)) static void fill(jint* values, jsize count, jint value) {
  for (jsize index = 0; index < count; ++index) {
    values[index] = value;
  }
}

struct cursor {
  jint* next;
  jint* scratch;
};

__attribute__((noinline)) static jint take(struct cursor* cursor) { return *cursor->scratch = *cursor->next++; }
__attribute__((noinline)) static void put(struct cursor* cursor, jint value) { *cursor->next++ = value; }

// C cannot tell these from a copy.

PATTERN(readThenAbort) {
  jint* elements = GET(a);
  NOTE(elements);
  const jint total = add_up(elements, (*env)->GetArrayLength(env, a));
  RELEASE(a, elements, JNI_ABORT);
  return total;
}

PATTERN(readThenReleaseInAnyMode) {
  jboolean is_copy = JNI_FALSE;
  jint* elements = (*env)->GetIntArrayElements(env, a, &is_copy);
  NOTE(elements);
  const jint first = elements[0];
  RELEASE(a, elements, a == b ? 0 : JNI_ABORT);
  return first * 10 + is_copy;
}

PATTERN(readAndNeverRelease) {
  const jint* elements = GET(a);
  NOTE(elements);
  return elements[1];
}

PATTERN(readThroughAStructure) {
  jint scratch = 0;
  struct cursor cursor = {GET(a), &scratch};
  jint* elements = cursor.next;
  NOTE(elements);
  const jint first = take(&cursor);
  const jint second = take(&cursor);
  RELEASE(a, elements, JNI_ABORT);
  return first * 10 + second;
}

PATTERN(readThenCallBackThenAbort) {
  jint* elements = GET(a);
  NOTE(elements);
  const jint first = elements[0];
  run_java(env, task);
  RELEASE(a, elements, JNI_ABORT);
  return first;
}

PATTERN(writeThenRelease) {
  jint* elements = GET(a);
  if (elements == NULL) {
    return -1;
  }
  NOTE(elements);
  if (elements[0] < 0) {
    RELEASE(a, elements, JNI_ABORT);
    return -2;
  }
  fill(elements, 3, elements[1]);
  RELEASE(a, elements, 0);
  return 0;
}

PATTERN(writeThenCommitThenAbort) {
  jint* elements = GET(a);
  NOTE(elements);
  elements[0] = 9;
  RELEASE(a, elements, JNI_COMMIT);
  const jint first = elements[0];
  RELEASE(a, elements, JNI_ABORT);
  return first;
}

// Nor these, as long as the host notices when the arrays are one.

PATTERN(reverse) {
  jint* source = GET(a);
  jint* target = GET(b);
  NOTE(source);
  for (int index = 0; index < 4; ++index) {
    target[index] = source[3 - index];
  }
  RELEASE(b, target, 0);
  const jint first = source[0];
  RELEASE(a, source, JNI_ABORT);
  return first;
}

PATTERN(writeBoth) {
  jint* first = GET(a);
  jint* second = GET(b);
  NOTE(first);
  first[0] = 7;
  second[1] = 8;
  RELEASE(b, second, 0);
  RELEASE(a, first, 0);
  return 0;
}

PATTERN(readAcrossSetRegion) {
  jint* elements = GET(a);
  NOTE(elements);
  (*env)->SetIntArrayRegion(env, b, 0, 1, &nine);
  (*env)->SetIntArrayRegion(env, b, 1, 3, elements);
  const jint first = elements[0];
  RELEASE(a, elements, JNI_ABORT);
  return first;
}

PATTERN(releaseOverSetRegion) {
  jint* elements = GET(a);
  NOTE(elements);
  (*env)->SetIntArrayRegion(env, b, 0, 1, &nine);
  RELEASE(a, elements, 0);
  return 0;
}

PATTERN(readAcrossCritical) {
  jint* elements = GET(a);
  NOTE(elements);
  jint* critical = OPEN(b);
  critical[0] = 9;
  CLOSE(b, critical, 0);
  const jint first = elements[0];
  RELEASE(a, elements, JNI_ABORT);
  return first;
}

PATTERN(readThenReleaseToTheOther) {
  jint* elements = GET(a);
  NOTE(elements);
  RELEASE(b, elements, 0);
  return 0;
}

// These need a copy.

PATTERN(scratchThenAbort) {
  jint* elements = GET(a);
  NOTE(elements);
  fill(elements, 2, 9);
  const jint total = add_up(elements, 4);
  RELEASE(a, elements, JNI_ABORT);
  return total;
}

PATTERN(scratchThroughAStructure) {
  struct cursor* cursor = calloc(1, sizeof *cursor);
  jint* elements = cursor->next = GET(a);
  NOTE(elements);
  put(cursor, 9);
  free(cursor);
  RELEASE(a, elements, JNI_ABORT);
  return 0;
}

__attribute__((noinline, no_builtin)) static void copy_bytes(volatile char* to, const char* from, size_t size) {
  while (size-- != 0) {
    *to++ = *from++;
  }
}

PATTERN(scratchThroughACopiedPointer) {
  struct cursor first = {GET(a), NULL};
  struct cursor second;
  NOTE(first.next);
  copy_bytes((char*)&second, (char*)&first, sizeof first);
  put(&second, 9);
  RELEASE(a, first.next, JNI_ABORT);
  return 0;
}

PATTERN(scratchByGetRegion) {
  jint* elements = GET(a);
  NOTE(elements);
  (*env)->GetIntArrayRegion(env, b, 2, 2, elements);
  const jint first = elements[0];
  RELEASE(a, elements, JNI_ABORT);
  return first;
}

PATTERN(writeThenAbortOnFailure) {
  jint* elements = GET(a);
  NOTE(elements);
  elements[0] = 9;
  RELEASE(a, elements, elements[1] == 2 ? JNI_ABORT : 0);
  return 0;
}

PATTERN(commitThenWriteThenAbort) {
  jint* elements = GET(a);
  NOTE(elements);
  elements[0] = 8;
  RELEASE(a, elements, JNI_COMMIT);
  elements[1] = 9;
  RELEASE(a, elements, JNI_ABORT);
  return 0;
}

PATTERN(writeAndNeverRelease) {
  jint* elements = GET(a);
  NOTE(elements);
  return elements[0] = 9;
}

PATTERN(writeThenGetAgain) {
  jint* first = GET(a);
  NOTE(first);
  first[0] = 9;
  jint* second = GET(b);
  const jint seen = second[0];
  RELEASE(b, second, JNI_ABORT);
  RELEASE(a, first, 0);
  return seen;
}

PATTERN(writeThenCallBack) {
  jint* elements = GET(a);
  NOTE(elements);
  elements[0] = 9;
  run_java(env, task);
  RELEASE(a, elements, 0);
  return 0;
}

PATTERN(readAcrossCallBack) {
  jint* elements = GET(a);
  NOTE(elements);
  run_java(env, task);
  const jint seen = elements[3];
  RELEASE(a, elements, JNI_ABORT);
  return seen;
}

PATTERN(releaseOverCallBack) {
  jint* elements = GET(a);
  NOTE(elements);
  run_java(env, task);
  RELEASE(a, elements, 0);
  return 0;
}

PATTERN(writeThenReleaseToTheOther) {
  jint* elements = GET(a);
  NOTE(elements);
  elements[0] = 9;
  RELEASE(b, elements, 0);
  return 0;
}

// Has the task use `kept` on another thread.
PATTERN(shareWithAnotherThread) {
  kept = GET(a);
  NOTE(kept);
  run_java(env, task);
  RELEASE(a, kept, 0);
  kept = NULL;
  return 0;
}

NATIVE(void, incrementKept) {
  if (kept != NULL) {
    ++kept[2];
  }
}

PATTERN(releaseInAnUnknownMode) {
  jint* elements = GET(a);
  NOTE(elements);
  elements[0] = 9;
  RELEASE(a, elements, 3);
  RELEASE(a, NULL, JNI_ABORT);
  const jint first = elements[0];
  RELEASE(a, elements, JNI_ABORT);
  return first;
}

PATTERN(releaseAsOtherTypes) {
  jint* elements = (jint*)(*env)->GetFloatArrayElements(env, a, NULL);
  NOTE(elements);
  fill(elements, 4, 0x09090909);
  (*env)->ReleaseByteArrayElements(env, a, (jbyte*)elements, JNI_COMMIT);
  (*env)->ReleaseLongArrayElements(env, a, (jlong*)elements, JNI_ABORT);
  return 0;
}

PATTERN(emptyArray) {
  jboolean is_copy = JNI_TRUE;
  jintArray empty = (*env)->NewIntArray(env, 0);
  jint* elements = (*env)->GetIntArrayElements(env, empty, &is_copy);
  RELEASE(empty, elements, 0);
  RELEASE(empty, NULL, 0);
  return is_copy * 10 + (elements != NULL);
}

// Critical sections.

PATTERN(criticalTwice) {
  jboolean is_copy = JNI_TRUE;
  jobject global = (*env)->NewGlobalRef(env, b);
  jint* first = (*env)->GetPrimitiveArrayCritical(env, a, &is_copy);
  jint* second = OPEN(global);
  first[0] = 9;
  const jint seen = second[0] * 100 + (first == second) * 10 + is_copy;
  second[1] = 8;
  CLOSE(global, second, JNI_ABORT);
  first[2] = first[1];
  CLOSE(a, first, JNI_ABORT);
  (*env)->DeleteGlobalRef(env, global);
  return seen;
}

PATTERN(criticalTwiceAmongMany) {
  enum { OTHERS = 40 };
  jarray arrays[OTHERS];
  void* others[OTHERS];
  (*env)->EnsureLocalCapacity(env, OTHERS);
  for (int index = 0; index < OTHERS; ++index) {
    arrays[index] = (*env)->NewIntArray(env, 4);
  }
  for (int index = 0; index < OTHERS; ++index) {
    others[index] = OPEN(arrays[index]);
  }
  jint* first = OPEN(a);
  CLOSE(b, memset(OPEN(b), 1, 8), 0);
  first[2] = first[1];
  for (int index = 0; index < OTHERS; ++index) {
    CLOSE(arrays[index], others[index], 0);
  }
  jint* second = OPEN(b);
  second[0] = 9;
  const jint seen = first[0];
  CLOSE(a, first, 0);
  CLOSE(b, second, 0);
  return seen;
}

PATTERN(criticalBooleansTwice) {
  jarray flags = (*env)->NewBooleanArray(env, 2);
  jboolean* first = (jboolean*)OPEN(flags);
  jboolean* second = (jboolean*)OPEN(flags);
  first[1] = JNI_TRUE;
  const jint seen = second[1];
  CLOSE(flags, first, 0);
  CLOSE(flags, second, 0);
  return seen;
}

PATTERN(criticalClosedWithWrongPointers) {
  jint* first = OPEN(a);
  jint* second = OPEN(b);
  jint* third = OPEN(a);
  first[0] = 7;
  CLOSE(a, second, 0);
  second[1] = 8;
  CLOSE(b, NULL, 77);
  third[2] = 9;
  CLOSE(a, third + 3, JNI_ABORT);
  return 0;
}

PATTERN(criticalClosedByCommit) {
  for (int round = 0; round < 100; ++round) {
    jint* elements = OPEN(round % 2 == 0 ? a : b);
    ++elements[0];
    CLOSE(round % 2 == 0 ? a : b, elements, JNI_COMMIT);
  }
  return 0;
}

// Java answers on another thread, and C waits for that with no call that lets go of the array.
NATIVE(jint, commitThenOpenAgain, jintArray array, jintArray answered) {
  jint* elements = OPEN(array);
  elements[0] = 9;
  CLOSE(array, elements, JNI_COMMIT);
  for (jint flag = 0; flag == 0;) {
    (*env)->GetIntArrayRegion(env, answered, 0, 1, &flag);
  }
  elements = OPEN(array);
  const jint seen = elements[1];
  CLOSE(array, elements, JNI_COMMIT);
  return seen;
}

PATTERN(criticalAcrossRegions) {
  jint* critical = OPEN(a);
  jint seen = 0;
  critical[0] = 7;
  (*env)->GetIntArrayRegion(env, b, 0, 1, &seen);
  critical[1] = 8;
  (*env)->SetIntArrayRegion(env, b, 1, 1, &nine);
  seen = seen * 10 + critical[1];
  CLOSE(a, critical, 0);
  return seen;
}

PATTERN(criticalAcrossElements) {
  jint* critical = OPEN(a);
  critical[0] = 7;
  jint* elements = GET(b);
  critical[2] = 8;
  elements[1] = elements[0] + elements[2];
  RELEASE(b, elements, 0);
  const jint seen = critical[1];
  CLOSE(a, critical, 0);
  return seen;
}

// The task takes the array too, in a nested call.
PATTERN(criticalAcrossCallBack) {
  jclass type = (*env)->FindClass(env, "java/lang/Runnable");
  jmethodID run = (*env)->GetMethodID(env, type, "run", "()V");
  jint* critical = OPEN(a);
  critical[0] = 9;
  (*env)->CallVoidMethod(env, task, run);
  const jint seen = critical[3] * 10 + critical[1];
  critical[3] = 4;
  CLOSE(a, critical, 0);
  return seen;
}

NATIVE(void, incrementCritical, jintArray array) {
  jint* critical = OPEN(array);
  ++critical[1];
  CLOSE(array, critical, 0);
}

NATIVE(void, openAndWrite, jintArray array) { (kept = OPEN(array))[0] = 9; }

NATIVE(jint, readAndClose, jintArray array) {
  const jint seen = kept[1];
  CLOSE(array, kept, 0);
  kept = NULL;
  return seen;
}

#ifdef __CHERI_JNI__
#include <cheri-jni/operations.h>
#include <stddef.h>

unsigned long __cheri_jni_host_call(unsigned long operation, unsigned long first, unsigned long second,
                                    unsigned long third, unsigned long fourth, unsigned long fifth);

// Claims, as only the compiler should, that the elements are just read within this call.
NATIVE(void, keepUnderFalseClaim, jintArray array) {
  const unsigned long slot = offsetof(struct JNINativeInterface_, GetIntArrayElements) / sizeof(void*);
  kept = (jint*)__cheri_jni_host_call(CHERI_JNI_ENV_FUNCTION + slot, (unsigned long)array, 0, 1, 0, 0);
}
#endif
