#include <jni.h>
#include <stdlib.h>

JNIEXPORT jlong JNICALL Java_org_cherijni_bench_RawAccess_allocate(JNIEnv* env, jclass type, jlong bytes) {
  return (jlong)malloc(bytes);
}
