// Keeps state of each kind that Java can refer to, and loses it.
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define CLASS restart_Forgetful
#include "tests/native/native_method.h"

static jint table[256];
static jint table_size;
static jint setting;
static jobject listener;
static atomic_flag lock = ATOMIC_FLAG_INIT;

static jfieldID field_of(JNIEnv* env, jobject object, const char* name, const char* type) {
  return (*env)->GetFieldID(env, (*env)->GetObjectClass(env, object), name, type);
}

static jlong make(jint value) {
  jint* made = malloc(sizeof *made);
  *made = value;
  return (jlong)(intptr_t)made;
}

// A second caller would spin for ever, if the first were given up while it held the lock.
static jint read_locked(jlong pointer) {
  while (atomic_flag_test_and_set(&lock)) {
  }
  const jint value = *(volatile jint*)(intptr_t)pointer;
  atomic_flag_clear(&lock);
  return value;
}

static jint add(jint value) {
  table[table_size % 256] = value;
  return table_size++ % 256;
}

NATIVE(void, crash) { abort(); }
NATIVE(void, crashIf, jboolean wanted) { wanted ? abort() : (void)0; }
NATIVE(void, crashUnlessSet) { setting == 0 ? abort() : (void)0; }
NATIVE(void, set, jint value) { setting = value; }
NATIVE(jint, setting) { return setting; }
NATIVE(void, setFrom, jobject direct) { setting = *(uint8_t*)(*env)->GetDirectBufferAddress(env, direct); }
NATIVE(void, pauseUnlessSet, jint milliseconds) { setting == 0 ? (void)usleep(1000 * milliseconds) : (void)0; }
NATIVE(void, ignore, jstring text) {}
NATIVE(void, empty) { table_size = 0; }

NATIVE(void, hangIfSetTo, jint value) {
  while (setting == value) {
    usleep(100000);
  }
}

NATIVE(jlong, make, jint value) { return make(value); }
NATIVE(jint, read, jlong pointer) { return read_locked(pointer); }
NATIVE(jint, readDisguised, jlong inverted) { return read_locked(~inverted); }
NATIVE(void, write, jlong pointer, jint value) { *(jint*)(intptr_t)pointer = value; }
NATIVE(void, free, jlong pointer) { free((void*)(intptr_t)pointer); }

// Takes the first element as the value, and leaves a pointer in its place.
NATIVE(void, makeIn, jlongArray array) {
  jlong element = 0;
  (*env)->GetLongArrayRegion(env, array, 0, 1, &element);
  element = make((jint)element);
  (*env)->SetLongArrayRegion(env, array, 0, 1, &element);
}

NATIVE(jint, readFirst, jlongArray array) {
  jlong element = 0;
  (*env)->GetLongArrayRegion(env, array, 0, 1, &element);
  return read_locked(element);
}

NATIVE(void, listen, jobject given) { listener = (*env)->NewGlobalRef(env, given); }
NATIVE(jobject, listener) { return listener; }

NATIVE(void, append, jlong pointer, jstring path) {
  const char* name = (*env)->GetStringUTFChars(env, path, NULL);
  const int file = open(name, O_WRONLY | O_CREAT | O_APPEND, 0600);
  (*env)->ReleaseStringUTFChars(env, path, name);
  if (file >= 0 && write(file, "x", 1) == 1) {
    close(file);
  }
}

NATIVE(jint, add, jint value) { return add(value); }
NATIVE(jint, get, jint index) { return table[index]; }
NATIVE(jlong, addLong, jint value) { return add(value); }
NATIVE(jint, getLong, jlong index) { return table[index]; }
NATIVE(jint, pack, jbyteArray data) { return (*env)->GetArrayLength(env, data); }
NATIVE(jint, unpack, jbyteArray data, jint length) { return length; }
NATIVE(jint, explain, jint status) { return -status; }

#undef CLASS
#define CLASS restart_Forgetful_00024Box
NATIVE(void, open) {
  const jint value = (*env)->GetIntField(env, self, field_of(env, self, "value", "I"));
  (*env)->SetLongField(env, self, field_of(env, self, "pointer", "J"), make(value));
}
NATIVE(jint, read) { return read_locked((*env)->GetLongField(env, self, field_of(env, self, "pointer", "J"))); }
NATIVE(void, close) { free((void*)(intptr_t)(*env)->GetLongField(env, self, field_of(env, self, "pointer", "J"))); }

#undef CLASS
#define CLASS restart_Forgetful_00024Hidden
NATIVE(void, add, jint value) { (*env)->SetIntField(env, self, field_of(env, self, "slot", "I"), add(value)); }
NATIVE(jint, get) { return table[(*env)->GetIntField(env, self, field_of(env, self, "slot", "I"))]; }

#define TABLE(class)                                                                                              \
  JNIEXPORT jint NATIVE_NAME(restart_##class, add)(JNIEnv * env, jobject self, jint value) { return add(value); } \
  JNIEXPORT jint NATIVE_NAME(restart_##class, get)(JNIEnv * env, jobject self, jint index) { return table[index]; }

TABLE(Forgetful_00024Printed)
TABLE(Scenarios_00024Shown)
TABLE(Scenarios_00024Stored)
TABLE(LooseNumbers_00024Local)
TABLE(LooseNumbers_00024BriefLocal)
TABLE(LooseNumbers_00024OtherThread)
TABLE(LooseNumbers_00024OnToField)
TABLE(LooseNumbers_00024InArray)
TABLE(LooseNumbers_00024InList)
TABLE(LooseNumbers_00024Hot)
TABLE(LooseNumbers_00024Later)
TABLE(LooseNumbers_00024PassedOn)
TABLE(LooseNumbers_00024Reflected)
TABLE(LooseNumbers_00024Streamed)
TABLE(LooseNumbers_00024Narrow)
TABLE(LooseNumbers_00024Reused)

#undef CLASS
#define CLASS restart_LooseNumbers_00024Filled
NATIVE(void, create, jint value, jintArray index) { (*env)->SetIntArrayRegion(env, index, 0, 1, &(jint){add(value)}); }
NATIVE(jint, get, jint index) { return table[index]; }

#undef CLASS
#define CLASS restart_LooseNumbers_00024SetByC
NATIVE(void, add, jint value) { (*env)->SetIntField(env, self, field_of(env, self, "slot", "I"), add(value)); }
NATIVE(jint, get, jint index) { return table[index]; }

#undef CLASS
#define CLASS restart_LooseNumbers_00024Harmless
NATIVE(jint, open, jstring path) {
  const char* name = (*env)->GetStringUTFChars(env, path, NULL);
  const int file = open(name, O_RDONLY);
  (*env)->ReleaseStringUTFChars(env, path, name);
  return file;
}
NATIVE(jint, close, jint descriptor) { return close(descriptor); }
NATIVE(jint, columns, jlong statement) { return read_locked(statement); }
NATIVE(jint, column, jlong statement, jint which) { return read_locked(statement) + which; }
NATIVE(jint, pack, jbyteArray data) { return (*env)->GetArrayLength(env, data); }
NATIVE(jint, unpack, jbyteArray data, jint length) { return length; }
NATIVE(jint, square, jint value) { return value * value; }
NATIVE(jint, lastError) { return 4; }
NATIVE(jint, explain, jint status) { return -status; }

#undef CLASS
#define CLASS restart_LooseNumbers_00024Checked
NATIVE(jint, prepare) { return 0; }
NATIVE(jint, negate, jint value) { return -value; }

#undef CLASS
#define CLASS restart_LooseNumbers_00024Statuses
NATIVE(jint, createTested, jint value) { return 0; }
NATIVE(jint, createSwitched, jint value) { return 0; }
NATIVE(jint, register, jint value) { return 0; }
NATIVE(jint, configure, jint value) { return 0; }
NATIVE(jint, configureOnce, jint value) { return 0; }

#undef CLASS
#define CLASS restart_LooseNumbers_00024Computed
static jint counter;
NATIVE(jint, abs, jint value) { return abs(value); }
NATIVE(jint, successor, jint value) { return value + 1; }
NATIVE(jint, next) { return counter++; }
NATIVE(jint, evaluate, jintArray program) {
  jint first = 0;
  (*env)->GetIntArrayRegion(env, program, 0, 1, &first);
  return first;
}

#undef CLASS
#define CLASS restart_LooseNumbers_00024Unnamed
NATIVE(jint, store, jint value) { return add(value); }
NATIVE(jint, open) { return add(0); }
NATIVE(jint, get, jint index) { return table[index]; }

#undef CLASS
#define CLASS restart_LooseNumbers_00024Interned
NATIVE(jint, intern, jint value) {
  return table_size != 0 && table[table_size - 1] == value ? table_size - 1 : add(value);
}
NATIVE(jint, get, jint index) { return table[index]; }

// A function is a pointer to the first letter of its name.
#undef CLASS
#define CLASS restart_com_sun_jna_Native
NATIVE(jlong, registerMethod, jobject argument) { return make('c'); }

NATIVE(jlong, findSymbol, jstring name) {
  jchar letter = 0;
  (*env)->GetStringRegion(env, name, 0, 1, &letter);
  return make(letter);
}

NATIVE(jint, invokeInt, jlong function, jint flags, jobjectArray arguments) {
  jobject box = (*env)->GetObjectArrayElement(env, arguments, 0);
  const jint value = (*env)->GetIntField(env, box, field_of(env, box, "value", "I"));
  const jint letter = read_locked(function);
  return letter == 'a' ? add(value) : letter == 'g' ? table[value] : 0;
}
