// Needs libgroup_diary.so
#include <stdio.h>
#include <stdlib.h>

#define CLASS groups_one_First
#include "tests/native/groups/group_diary.h"
#include "tests/native/native_method.h"

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* vm, void* reserved) {
  group_note("first ");
  return JNI_VERSION_1_8;
}

JNIEXPORT void JNICALL JNI_OnUnload(JavaVM* vm, void* reserved) { puts("first unloaded"); }

NATIVE(void, initIDs) { group_note("initIDs "); }
NATIVE(jstring, diary) { return (*env)->NewStringUTF(env, group_note("")); }
NATIVE(void, abort) { abort(); }
