// What only a process sandbox can run: threads of its own, and pointers that Java keeps.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define CLASS process_Resident
#include "tests/native/native_method.h"

static JavaVM* machine;

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* vm, void* reserved) {
  machine = vm;
  return JNI_VERSION_1_8;
}

// getpid gives the JVM's.
NATIVE(jlong, processId) {
  char name[16] = "";
  return readlink("/proc/self", name, sizeof name - 1) > 0 ? (jlong)strtol(name, NULL, 10) : 0;
}
NATIVE(void, crash) { abort(); }

NATIVE(jlong, open, jint value) {
  jint* handle = malloc(sizeof *handle);
  *handle = value;
  return (jlong)handle;
}
NATIVE(jint, valueOf, jlong handle) { return *(jint*)handle; }
NATIVE(void, print, jlong handle) { printf("C: %d\n", *(jint*)handle); }
NATIVE(void, close, jlong handle) { free((void*)handle); }

NATIVE(jobject, wrap, jlong address, jint size) { return (*env)->NewDirectByteBuffer(env, (void*)address, size); }
NATIVE(jlong, addressOf, jobject buffer) { return (jlong)(*env)->GetDirectBufferAddress(env, buffer); }
NATIVE(void, store, jlong address, jint value) { *(jint*)address = value; }

NATIVE(void, count, jlong address, jint times) {
  while (times-- != 0) {
    __atomic_add_fetch((jint*)address, 1, __ATOMIC_RELAXED);
  }
}

NATIVE(jlong, map, jstring name, jint size) {
  const char* path = (*env)->GetStringUTFChars(env, name, NULL);
  const int file = open(path, O_RDWR);
  (*env)->ReleaseStringUTFChars(env, name, path);
  void* pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  return (jlong)pages;
}

NATIVE(jstring, createTemporaryFile) {
  char path[2048];
  snprintf(path, sizeof path, "%s/XXXXXX", getenv("TMPDIR"));
  return mkstemp(path) >= 0 ? (*env)->NewStringUTF(env, path) : NULL;
}

// Ends without detaching, as careless libraries do.
static void* run_attached(void* task) {
  JNIEnv* env = NULL;
  if ((*machine)->GetEnv(machine, (void**)&env, JNI_VERSION_1_8) == JNI_EDETACHED &&
      (*machine)->AttachCurrentThread(machine, (void**)&env, NULL) == JNI_OK) {
    run_java(env, task);
    (*env)->DeleteGlobalRef(env, task);
  }
  return NULL;
}

NATIVE(void, runOnOwnThread, jobject task) {
  pthread_t thread;
  pthread_create(&thread, NULL, run_attached, (*env)->NewGlobalRef(env, task));
  pthread_join(thread, NULL);
}

static void* crash_once_set(void* flag) {
  while (*(volatile jint*)flag == 0) {
    usleep(1000);
  }
  abort();
}

NATIVE(void, crashOnceSet, jlong flag) {
  pthread_t thread;
  pthread_create(&thread, NULL, crash_once_set, (void*)flag);
}
