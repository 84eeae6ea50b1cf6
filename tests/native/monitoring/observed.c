// Gives monitoring something to see.
#include <fcntl.h>
#include <stdlib.h>

#define CLASS monitoring_MonitoringTest
#include "tests/native/native_method.h"

static jobject kept;

NATIVE(void, keep, jobject object) { kept = (*env)->NewGlobalRef(env, object); }
NATIVE(void, abort) { abort(); }

NATIVE(jint, open, jstring path) { return open((*env)->GetStringUTFChars(env, path, NULL), O_RDONLY); }
