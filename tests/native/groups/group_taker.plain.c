#define CLASS groups_three_Third
#include "tests/native/native_method.h"

NATIVE(jstring, take, jlong pointer) { return (*env)->NewStringUTF(env, (const char*)pointer); }
