// Java never loads this, and finds its native method through the library that needs it.
// Needs libgroup_diary.so
#define CLASS groups_two_Second
#include "tests/native/groups/group_diary.h"
#include "tests/native/native_method.h"

NATIVE(jstring, diary) { return (*env)->NewStringUTF(env, group_note("")); }
