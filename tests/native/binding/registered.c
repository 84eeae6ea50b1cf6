// Binds its methods in JNI_OnLoad, and sets itself up from a static initialiser.
#include <stdlib.h>

#define CLASS binding_Registered
#include "tests/native/native_method.h"

static jint one(JNIEnv* env, jobject self) { return 1; }
static jint two(JNIEnv* env, jobject self) { return 2; }

static void bind_to(JNIEnv* env, jclass type, jint (*function)(JNIEnv*, jobject)) {
  const JNINativeMethod methods[] = {{"inObject", "()I", (void*)function}, {"unannotated", "()I", (void*)function}};
  (*env)->RegisterNatives(env, type, methods, 2);
}

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* vm, void* reserved) {
  JNIEnv* env = NULL;
  (*vm)->GetEnv(vm, (void**)&env, JNI_VERSION_1_8);
  jclass type = (*env)->FindClass(env, "org/cherijni/tests/binding/Registered");
  if (type != NULL) {
    bind_to(env, type, one);
  }
  return JNI_VERSION_1_8;
}

NATIVE(void, rebind) { bind_to(env, (*env)->GetObjectClass(env, self), two); }

static jfieldID field;
static jint offset;

NATIVE(void, initIDs, jstring name, jint amount) {
  field = (*env)->GetFieldID(env, self, "field", "I");
  offset += amount * (*env)->GetStringLength(env, name);
}

NATIVE(jint, readField) { return (*env)->GetIntField(env, self, field) + offset; }
NATIVE(void, abort) { abort(); }
