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

#ifndef __CHERI_JNI__
#include <pthread.h>
#include <stdint.h>

static void* open_to_write(void* path) { return (void*)(intptr_t)or_error(open(path, O_WRONLY | O_APPEND)); }

NATIVE(jint, openOnOwnThread, jstring path) {
  const char* characters = (*env)->GetStringUTFChars(env, path, NULL);
  void* result = NULL;
  pthread_t thread;
  const int error = pthread_create(&thread, NULL, open_to_write, (void*)characters);
  if (error == 0) {
    pthread_join(thread, &result);
  }
  (*env)->ReleaseStringUTFChars(env, path, characters);
  return error == 0 ? (jint)(intptr_t)result : -error;
}
#endif

NATIVE(jint, read, jint descriptor) {
  unsigned char byte = 0;
  const jint result = or_error(read(descriptor, &byte, 1));
  return result == 1 ? byte : result;
}

NATIVE(jint, write, jint descriptor) { return or_error(write(descriptor, "!", 1)); }
