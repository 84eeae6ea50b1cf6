// JNI_OnLoad fails.
#include <jni.h>

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* vm, void* reserved) { return JNI_ERR; }

JNIEXPORT jint JNICALL Java_org_cherijni_tests_binding_UnavailableTest_refusing(JNIEnv* env, jclass type) { return 1; }
