// A candidate that Java tries before the library that works, and that exports the same native method.
// Needs libgroup_diary.so
#define CLASS groups_two_Second
#include "tests/native/native_method.h"

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* vm, void* reserved) { return JNI_ERR; }

NATIVE(jstring, diary) { return NULL; }
