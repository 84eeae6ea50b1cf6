#include <jni.h>

#include "factors.h"

JNIEXPORT jint JNICALL Java_Answer_get(JNIEnv* env, jclass type) { return product(); }
