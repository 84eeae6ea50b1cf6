// A library whose own thread calls Java.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define CLASS jni_OwnThreadTest
#include "tests/native/native_method.h"

enum behaviour { WELL, UNATTACHED, WITH_CALLERS_LOCAL, WITHOUT_DETACHING, THROWING, AS_DAEMON, OLD_VERSION, FOR_EVER };

struct work {
  JavaVM* machine;
  JNIEnv* callers_env;
  jobject task;
  jobject group;
  enum behaviour behaviour;
  jint statuses[4];
};

static void* work_on_thread(void* argument) {
  struct work* work = argument;
  JavaVM* machine = work->machine;
  JNIEnv* env = NULL;
  work->statuses[0] = (*machine)->GetEnv(machine, (void**)&env, JNI_VERSION_1_8);
  if (work->behaviour == UNATTACHED) {
    run_java(work->callers_env, work->task);
  }
  JavaVMAttachArgs arguments = {work->behaviour == OLD_VERSION ? JNI_VERSION_1_1 : JNI_VERSION_1_8, "library thread",
                                work->group};
  work->statuses[1] = work->behaviour == AS_DAEMON
                          ? (*machine)->AttachCurrentThreadAsDaemon(machine, (void**)&env, &arguments)
                          : (*machine)->AttachCurrentThread(machine, (void**)&env, &arguments);
  work->statuses[2] = (*env)->FindClass(env, "org/cherijni/tests/jni/OwnThreadTest") != NULL;
  (*env)->MonitorEnter(env, work->task);
  run_java(env, work->task);
  while (work->behaviour == FOR_EVER) {
    pause();
  }
  if (work->behaviour == THROWING || work->behaviour == WITHOUT_DETACHING) {
    (*env)->ThrowNew(env, (*env)->FindClass(env, "java/lang/Error"), "left pending");
  }
  if (work->behaviour != WITHOUT_DETACHING) {
    work->statuses[3] = (*machine)->DetachCurrentThread(machine);
  }
  return NULL;
}

NATIVE(jintArray, runOnOwnThread, jobject task, jint behaviour, jobject group) {
  struct work work = {.callers_env = env, .group = (*env)->NewGlobalRef(env, group), .behaviour = behaviour};
  work.task = behaviour == WITH_CALLERS_LOCAL ? task : (*env)->NewGlobalRef(env, task);
  (*env)->GetJavaVM(env, &work.machine);
  pthread_t thread;
  pthread_create(&thread, NULL, work_on_thread, &work);
  pthread_join(thread, NULL);
  jintArray statuses = (*env)->NewIntArray(env, 4);
  (*env)->SetIntArrayRegion(env, statuses, 0, 4, work.statuses);
  return statuses;
}

static void* write_and_detach(void* argument) {
  struct work* work = argument;
  JNIEnv* env = NULL;
  (*work->machine)->AttachCurrentThread(work->machine, (void**)&env, NULL);
  jint* elements = (*env)->GetPrimitiveArrayCritical(env, work->task, NULL);
  elements[0] = 5;
  (*work->machine)->DetachCurrentThread(work->machine);
  return NULL;
}

NATIVE(void, writeWithoutReleasing, jintArray array) {
  struct work work = {.task = (*env)->NewGlobalRef(env, array)};
  (*env)->GetJavaVM(env, &work.machine);
  pthread_t thread;
  pthread_create(&thread, NULL, write_and_detach, &work);
  pthread_join(thread, NULL);
}

// As a library that has something to do at its end.
static void at_end(void) { write(STDOUT_FILENO, "ended ", 6); }

NATIVE(void, leaveThreadRunning, jobject task) {
  static struct work work = {.behaviour = FOR_EVER};
  work.task = (*env)->NewGlobalRef(env, task);
  (*env)->GetJavaVM(env, &work.machine);
  atexit(at_end);
  pthread_t thread;
  pthread_create(&thread, NULL, work_on_thread, &work);
}
