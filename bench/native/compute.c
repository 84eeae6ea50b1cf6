// The JNI glue of a compute benchmark. METHOD names its native method.
#include <jni.h>

#include "bench/native/workload.h"

JNIEXPORT jlong JNICALL METHOD(JNIEnv* env, jclass type, jobject input) {
  return (jlong)workload((*env)->GetDirectBufferAddress(env, input), (*env)->GetDirectBufferCapacity(env, input));
}
