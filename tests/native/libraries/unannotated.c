// Someone else's library: its Java has no annotations, and loads it with System.load.
#include <stdlib.h>
#include <unistd.h>

#define CLASS libraries_Unannotated
#include "tests/native/native_method.h"

static jint count;

static jint registered(JNIEnv* env, jclass type) { return ++count; }

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* vm, void* reserved) {
  JNIEnv* env = NULL;
  (*vm)->GetEnv(vm, (void**)&env, JNI_VERSION_1_8);
  const JNINativeMethod method = {"registered", "()I", (void*)registered};
  jclass type = (*env)->FindClass(env, "org/cherijni/tests/libraries/Unannotated");
  count = 100;
  return type != NULL && (*env)->RegisterNatives(env, type, &method, 1) == JNI_OK ? JNI_VERSION_1_8 : JNI_ERR;
}

JNIEXPORT void JNICALL JNI_OnUnload(JavaVM* vm, void* reserved) { write(STDOUT_FILENO, "unloaded\n", 9); }

NATIVE(void, initIDs) { count += 10; }
NATIVE(jint, named) { return ++count; }
NATIVE(void, abort) { abort(); }
