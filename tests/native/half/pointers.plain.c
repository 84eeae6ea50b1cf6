// A library that trades raw addresses with its Java half.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define CLASS half_library_Pointers
#include "tests/native/native_method.h"

NATIVE(jlong, allocate, jint size) { return (jlong)calloc(1, size); }

// Whatever the library comes to know or to guess, it can return as a pointer.
NATIVE(jlong, pointerTo, jlong address) { return address; }

NATIVE(jlong, constantText) { return (jlong)strerror(ENOENT); }

NATIVE(void, fill, jlong address, jint size, jint value) { memset((void*)address, value, size); }

NATIVE(jint, peek, jlong address) { return *(const int*)address; }

// The method that stands for Unsafe.getInt in a rewritten class.
NATIVE(void, callCheckedMethod, jclass type, jobject unsafe, jlong address) {
  jmethodID method = (*env)->GetStaticMethodID(env, type, "checked$getInt$0", "(Lsun/misc/Unsafe;J)I");
  if (method != NULL) {
    (*env)->CallStaticIntMethod(env, type, method, unsafe, address);
  }
}

NATIVE(void, register, jclass type) {
  const JNINativeMethod method = {"pointerTo", "(J)J", NATIVE_NAME(CLASS, pointerTo)};
  (*env)->RegisterNatives(env, type, &method, 1);
}

NATIVE(void, callSibling, jlong value, jboolean is_long) {
  jclass type = (*env)->FindClass(env, "org/cherijni/tests/half/sibling/Sibling");
  jmethodID accept = (*env)->GetStaticMethodID(env, type, "accept", is_long ? "(J)V" : "(I)V");
  (*env)->CallStaticVoidMethodA(env, type, accept, &(jvalue){.j = value});
}

NATIVE(void, crash) { abort(); }
