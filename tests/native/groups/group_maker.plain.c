// With group_taker.plain.c: two libraries that know nothing of each other, but whose Java half passes pointers on.
#include <dlfcn.h>
#include <string.h>

#define CLASS groups_three_Third
#include "tests/native/native_method.h"

NATIVE(jlong, make) { return (jlong)strdup("made"); }

NATIVE(jboolean, canOpen, jstring path) {
  const char* bytes = (*env)->GetStringUTFChars(env, path, NULL);
  const void* library = dlopen(bytes, RTLD_NOW);
  (*env)->ReleaseStringUTFChars(env, path, bytes);
  return library != NULL;
}
