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
#define CLASS restart_Forgetful_00024Printed
NATIVE(jint, add, jint value) { return add(value); }
NATIVE(jint, get, jint index) { return table[index]; }

#undef CLASS
#define CLASS restart_Forgetful_00024Hidden
NATIVE(void, add, jint value) { (*env)->SetIntField(env, self, field_of(env, self, "slot", "I"), add(value)); }
NATIVE(jint, get) { return table[(*env)->GetIntField(env, self, field_of(env, self, "slot", "I"))]; }
