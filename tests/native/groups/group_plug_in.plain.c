// Its class is in the package of group_taker.plain.c's, but may be in another jar.
#define CLASS groups_three_PlugIn
#include "tests/native/native_method.h"

NATIVE(jlong, name) { return (jlong) "plugged"; }
