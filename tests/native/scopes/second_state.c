#include "tests/native/scopes/state.h"

NATIVE(jint, secondGlobal, jint value) { return exchange(value); }
NATIVE(jint, secondObject, jint value) { return exchange(value); }
NATIVE(jint, secondMethod, jint value) { return exchange(value); }
