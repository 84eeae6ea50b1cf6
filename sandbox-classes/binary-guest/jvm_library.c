// The runtime's program stands in for libjvm.so. It has that soname, so the loader takes the library to be loaded
// already.
#include <dlfcn.h>
#include <jni.h>
#include <string.h>

#include "sandbox-classes/binary-guest/runtime.h"

extern const JavaVM cheri_jni_virtual_machine;

EXPORTED jint JNI_GetCreatedJavaVMs(JavaVM** machines, jsize room, jsize* count) {
  if (count != NULL) {
    *count = 1;
  }
  if (room > 0) {
    *machines = (JavaVM*)&cheri_jni_virtual_machine;
  }
  return JNI_OK;
}

EXPORTED jint JNI_CreateJavaVM(JavaVM** machine, void** environment, void* arguments) {
  (void)machine;
  (void)environment;
  (void)arguments;
  return JNI_EEXIST;
}

// All that it does is say whether the version is supported. Only an attached thread can ask the JVM about later ones.
EXPORTED jint JNI_GetDefaultJavaVMInitArgs(void* raw_arguments) {
  JavaVMInitArgs* arguments = raw_arguments;
  if (arguments == NULL) {
    return JNI_ERR;
  }
  const jint version = arguments->version;
  if (version == JNI_VERSION_1_1) {
    arguments->version = JNI_VERSION_1_2;
  }
  void* environment = NULL;
  const bool is_supported =
      version == JNI_VERSION_1_1 || version == JNI_VERSION_1_2 || version == JNI_VERSION_1_4 ||
      version == JNI_VERSION_1_6 || version == JNI_VERSION_1_8 || version == JNI_VERSION_9 ||
      version == JNI_VERSION_10 ||
      cheri_jni_virtual_machine->GetEnv((JavaVM*)&cheri_jni_virtual_machine, &environment, version) == JNI_OK;
  return is_supported ? JNI_OK : JNI_ERR;
}

// For x86_64/dlopen.S: turns any path to libjvm.so into its bare name, and gives the C library's function.
void* redirect_dlopen(const char** path) {
  if (*path != NULL && strcmp(basename(*path), "libjvm.so") == 0) {
    *path = "libjvm.so";
  }
  return dlsym(RTLD_NEXT, "dlopen");
}
