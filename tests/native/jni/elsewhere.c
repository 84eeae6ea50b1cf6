// A library whose natives are declared in other jars than the class that loads it. See LoaderTest.
#define CLASS jni_LoaderTest_00024Exported
#include "tests/native/native_method.h"

static jclass found_at_load;

static jint two(JNIEnv* env, jobject self) { return 2; }

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* machine, void* reserved) {
  JNIEnv* env = NULL;
  (*machine)->GetEnv(machine, (void**)&env, JNI_VERSION_1_8);
  found_at_load = (*env)->NewWeakGlobalRef(env, (*env)->FindClass(env, "org/cherijni/tests/jni/LoaderTest$Twin"));
  const JNINativeMethod method = {"getAsInt", "()I", two};
  (*env)->RegisterNatives(env, (*env)->FindClass(env, "org/cherijni/tests/jni/LoaderTest$Registered"), &method, 1);
  return JNI_VERSION_1_8;
}

NATIVE(jint, getAsInt) { return 1; }

JNIEXPORT jint JNICALL NATIVE_NAME(jni_LoaderTest_00024Twin, getAsInt)(JNIEnv* env, jobject self) {
  return (*env)->IsInstanceOf(env, self, found_at_load);
}
