// Uses libm and libjvm.so, which it need not link.
#include <dlfcn.h>
#include <jni.h>
#include <math.h>

#include "libcheri-jni/binary/process/test_libraries/common.h"

word cube_root(word value) { return (word)lround(cbrt((double)value)); }

void* created_machine(void) {
  JavaVM* machine = NULL;
  jsize count = 0;
  return JNI_GetCreatedJavaVMs(&machine, 1, &count) == JNI_OK && count == 1 ? machine : NULL;
}

word is_supported(jint version) {
  return JNI_GetDefaultJavaVMInitArgs(&(JavaVMInitArgs){.version = version}) == JNI_OK;
}

word finds_jvm_by_name(void) {
  void* libraries[] = {RTLD_DEFAULT, dlopen("libjvm.so", RTLD_LAZY | RTLD_NOLOAD),
                       dlopen("/jdk/lib/server/libjvm.so", RTLD_NOW)};
  word found = 0;
  for (int i = 0; i < 3; ++i) {
    found += (i == 0 || libraries[i] != NULL) &&
             dlvsym(libraries[i], "JNI_GetCreatedJavaVMs", "SUNWprivate_1.1") == (void*)JNI_GetCreatedJavaVMs;
  }
  return found;
}

// $ORIGIN is the directory of whoever called the loader.
word opens_neighbour(void) { return dlopen("$ORIGIN/libunderlinked.so", RTLD_LAZY) != NULL; }

word has_preloaded(void) { return getenv("LD_PRELOAD") != NULL; }
