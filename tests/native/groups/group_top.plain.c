// Needs libgroup_middle.so
#include <jni.h>

const char* group_middle(void);

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* vm, void* reserved) {
  group_middle();
  return JNI_VERSION_1_8;
}
