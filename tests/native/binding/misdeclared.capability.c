// JNI_OnLoad has the wrong signature.
#define JNI_OnLoad declared_on_load
#include <jni.h>
#undef JNI_OnLoad

JNIEXPORT double JNI_OnLoad(double version) { return version; }

JNIEXPORT jint JNICALL Java_org_cherijni_tests_binding_UnavailableTest_misdeclared(JNIEnv* env, jclass type) {
  return 1;
}
