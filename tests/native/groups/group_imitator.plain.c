// Looks like a library that has a profile.
#include <stdlib.h>

#define CLASS groups_GroupsTest_00024Imitation
#include "tests/native/native_method.h"

JNIEXPORT void JNICALL Java_com_sun_jna_Native_initIDs(void) {}

NATIVE(void, abort) { abort(); }
