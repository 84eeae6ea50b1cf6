// A library that leaves work for its end. Each step appends a word to a file that Java names.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CLASS lifecycle_Diary
#include "tests/native/native_method.h"

enum { kPlain, kHang, kCrash, kCallJava };

static char path[4096];
static int manner;
static JavaVM* machine;
static jobject callback;

static void append(const char* word) {
  const int file = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
  if (file >= 0) {
    (void)!write(file, word, strlen(word));
    close(file);
  }
}

static void at_exit(void) {
  append("atexit ");
  JNIEnv* env = NULL;
  if (manner == kCallJava && (*machine)->GetEnv(machine, (void**)&env, JNI_VERSION_1_8) == JNI_OK) {
    run_java(env, callback);
  }
  while (manner == kHang) {
    sleep(1);
  }
  if (manner == kCrash) {
    abort();
  }
}

__attribute__((destructor)) static void destructor(void) { append("destructor "); }

JNIEXPORT void JNICALL JNI_OnUnload(JavaVM* vm, void* reserved) { append("unload "); }

static void begin(JNIEnv* env, jstring file, jint how, jobject runnable) {
  (*env)->GetStringUTFRegion(env, file, 0, (*env)->GetStringLength(env, file), path);
  (*env)->GetJavaVM(env, &machine);
  manner = how;
  callback = (*env)->NewGlobalRef(env, runnable);
  (void)atexit(at_exit);
  (void)fputs("buffered", fopen(path, "a"));  // NOLINT(clang-analyzer-unix.Stream): left for the end to flush.
}

NATIVE(void, beginGlobal, jstring file, jint how, jobject runnable) { begin(env, file, how, runnable); }
NATIVE(void, beginInObject, jstring file, jint how, jobject runnable) { begin(env, file, how, runnable); }
NATIVE(void, beginInMethod, jstring file, jint how, jobject runnable) { begin(env, file, how, runnable); }
NATIVE(jboolean, hasBegun) { return path[0] != '\0'; }
NATIVE(void, around, jobject runnable) { run_java(env, runnable); }
NATIVE(void, abort) { abort(); }

#undef CLASS
#define CLASS lifecycle_PlugIn
NATIVE(void, begin, jstring file) { begin(env, file, kPlain, NULL); }
