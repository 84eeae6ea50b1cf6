// Spells a native method's C name. Define CLASS first, as AREA_Class.
#ifndef CHERI_JNI_TESTS_NATIVE_METHOD_H
#define CHERI_JNI_TESTS_NATIVE_METHOD_H

#include <jni.h>

#define NATIVE_NAME_OF(class, method) Java_org_cherijni_tests_##class##_##method
#define NATIVE_NAME(class, method) NATIVE_NAME_OF(class, method)
#define NATIVE(result, method, ...) \
  JNIEXPORT result JNICALL NATIVE_NAME(CLASS, method)(JNIEnv * env, jobject self, ##__VA_ARGS__)

// Calls Runnable.run.
static inline void run_java(JNIEnv* env, jobject runnable) {
  jclass type = (*env)->FindClass(env, "java/lang/Runnable");
  (*env)->CallVoidMethod(env, runnable, (*env)->GetMethodID(env, type, "run", "()V"));
  (*env)->DeleteLocalRef(env, type);
}

#endif
