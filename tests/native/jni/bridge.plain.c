// A library that is told at run time what to bind and what to call, as those that call other libraries for Java are.
// See OtherClassesTest.
#define CLASS jni_OtherClassesTest_00024Bridge
#include <unistd.h>

#include "tests/native/native_method.h"

// The names that access control finds in this library. The last is laid out as a Rust binary's strings are.
__attribute__((used)) static const char* const names[] = {
    "org/cherijni/tests/jni/OtherClassesTest$Named",
    "knownMethod",
    "knownField",
    "openField",
    "hiddenMethod",
    "inner",
    "Lorg/cherijni/tests/jni/OtherClassesTest$Inner;",
    "/rustc/org/cherijni/tests/jni/OtherClassesTest$PackedtellingNamezap(B)Izip and so on",
};

static const jvalue no_arguments[1];

// The few strings of a test are never released.
static const char* text(JNIEnv* env, jstring string) { return (*env)->GetStringUTFChars(env, string, NULL); }

static jint answer(JNIEnv* env, jobject self) { return 42; }

NATIVE(jint, bind, jclass type) {
  const JNINativeMethod method = {"getAsInt", "()I", answer};
  return (*env)->RegisterNatives(env, type, &method, 1);
}

NATIVE(jclass, find, jstring name) { return (*env)->FindClass(env, text(env, name)); }

NATIVE(jint, bindByName, jstring name) {
  return NATIVE_NAME(CLASS, bind)(env, self, (*env)->FindClass(env, text(env, name)));
}

NATIVE(jint, bindByWayOfJava, jstring name) {
  jmethodID bind = (*env)->GetStaticMethodID(env, self, "bind", "(Ljava/lang/Class;)I");
  return (*env)->CallStaticIntMethod(env, self, bind, (*env)->FindClass(env, text(env, name)));
}

NATIVE(jint, callBack, jobject receiver, jobject method) {
  return (*env)->CallIntMethodA(env, receiver, (*env)->FromReflectedMethod(env, method), no_arguments);
}

NATIVE(jint, callBackFirst, jobject receiver, jobjectArray methods) {
  return NATIVE_NAME(CLASS, callBack)(env, self, receiver, (*env)->GetObjectArrayElement(env, methods, 0));
}

static jmethodID method_of(JNIEnv* env, jobject object, jstring name, jstring descriptor) {
  return (*env)->GetMethodID(env, (*env)->GetObjectClass(env, object), text(env, name), text(env, descriptor));
}

NATIVE(jint, call, jobject receiver, jstring name, jstring descriptor) {
  return (*env)->CallIntMethodA(env, receiver, method_of(env, receiver, name, descriptor), no_arguments);
}

NATIVE(jint, reflect, jobject receiver, jstring name, jstring descriptor) {
  return (*env)->ToReflectedMethod(env, NULL, method_of(env, receiver, name, descriptor), JNI_FALSE) != NULL;
}

static jfieldID field_of(JNIEnv* env, jobject object, jstring name) {
  return (*env)->GetFieldID(env, (*env)->GetObjectClass(env, object), text(env, name), "I");
}

NATIVE(jint, get, jobject object, jstring name) {
  return (*env)->GetIntField(env, object, field_of(env, object, name));
}

NATIVE(jint, set, jobject object, jstring name) {
  (*env)->SetIntField(env, object, field_of(env, object, name), 9);
  return NATIVE_NAME(CLASS, get)(env, self, object, name);
}

NATIVE(jobject, innerOf, jobject expected) {
  jfieldID inner = (*env)->GetFieldID(env, (*env)->GetObjectClass(env, expected), names[5], names[6]);
  return (*env)->GetObjectField(env, expected, inner);
}

NATIVE(jint, lock, jclass type) { return (*env)->MonitorEnter(env, type) + (*env)->MonitorExit(env, type); }

NATIVE(jint, run, jobject task) {
  run_java(env, task);
  return 0;
}

// Gives the reading end of a pipe that holds one byte.
NATIVE(jint, pipeWith, jbyte byte) {
  int ends[2];
  return pipe(ends) == 0 && write(ends[1], &byte, 1) == 1 && close(ends[1]) == 0 ? ends[0] : -1;
}

static int pipe_ends[2];

NATIVE(jint, openPipe) { return pipe(pipe_ends) == 0 ? pipe_ends[1] : -1; }

// Counts the bytes up to the end, which comes only when the writing end is closed on both sides.
NATIVE(jint, drainPipe) {
  jint count = 0;
  for (char byte = 0; read(pipe_ends[0], &byte, 1) == 1;) {
    ++count;
  }
  return count;
}

NATIVE(jobject, setNumber, jobject descriptor, jint number) {
  (*env)->SetIntField(env, descriptor, (*env)->GetFieldID(env, (*env)->GetObjectClass(env, descriptor), "fd", "I"),
                      number);
  return descriptor;
}

NATIVE(jobject, property, jstring key) {
  jclass system = (*env)->FindClass(env, "java/lang/System");
  jmethodID get = (*env)->GetStaticMethodID(env, system, "getProperty", "(Ljava/lang/String;)Ljava/lang/String;");
  return (*env)->CallStaticObjectMethod(env, system, get, key);
}
