// Needs libgroup_diary.so
// Needs libgroup_inner.so
#include <stdio.h>

#include "tests/native/groups/group_diary.h"
#include "tests/native/native_method.h"

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* vm, void* reserved) {
  group_note("second ");
  return JNI_VERSION_1_8;
}

JNIEXPORT void JNICALL JNI_OnUnload(JavaVM* vm, void* reserved) { puts("second unloaded"); }
