// JNI_OnLoad calls Java code that waits for a class to be initialised.
#define CLASS binding_Entangled
#include "tests/native/native_method.h"

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* vm, void* reserved) {
  JNIEnv* env = NULL;
  (*vm)->GetEnv(vm, (void**)&env, JNI_VERSION_1_8);
  jclass type = (*env)->FindClass(env, "org/cherijni/tests/binding/Entangled");
  (*env)->CallStaticIntMethod(env, type, (*env)->GetStaticMethodID(env, type, "onLoad", "()I"));
  return JNI_VERSION_1_8;
}

NATIVE(jint, count) {
  static jint count;
  return ++count;
}
