// System calls for Java to have its say on. Each gives its result, or -errno.
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define CLASS hooks_Requests
#include "tests/native/native_method.h"

static jint or_error(long result) { return result < 0 ? -errno : (jint)result; }

// The C library takes it that getpid cannot fail, so a refusal shows as a negative result either way.
NATIVE(jint, getpid) { return getpid(); }

static jint open_with(JNIEnv* env, jstring path, int flags) {
  const char* characters = (*env)->GetStringUTFChars(env, path, NULL);
  const jint result = or_error(open(characters, flags));
  (*env)->ReleaseStringUTFChars(env, path, characters);
  return result;
}

NATIVE(jint, open, jstring path, jboolean for_writing) {
  return open_with(env, path, for_writing ? O_WRONLY | O_APPEND : O_RDONLY);
}

NATIVE(jint, openForBoth, jstring path) { return open_with(env, path, O_RDWR); }

NATIVE(jint, read, jint descriptor) {
  unsigned char byte = 0;
  const jint result = or_error(read(descriptor, &byte, 1));
  return result == 1 ? byte : result;
}

NATIVE(jint, write, jint descriptor) { return or_error(write(descriptor, "!", 1)); }
