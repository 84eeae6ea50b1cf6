// A library whose own thread calls Java.
#include <pthread.h>

#define CLASS jni_OwnThreadTest
#include "tests/native/native_method.h"

enum behaviour { WELL, UNATTACHED, WITH_CALLERS_LOCAL, WITHOUT_DETACHING, THROWING };

struct work {
  JavaVM* machine;
  JNIEnv* callers_env;
  jobject task;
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
  JavaVMAttachArgs arguments = {JNI_VERSION_1_8, "library thread", NULL};
  work->statuses[1] = (*machine)->AttachCurrentThread(machine, (void**)&env, &arguments);
  work->statuses[2] = (*env)->FindClass(env, "org/cherijni/tests/jni/OwnThreadTest") != NULL;
  run_java(env, work->task);
  if (work->behaviour == THROWING) {
    (*env)->ThrowNew(env, (*env)->FindClass(env, "java/lang/Error"), "left pending");
  }
  if (work->behaviour == WITHOUT_DETACHING) {
    (*env)->MonitorEnter(env, work->task);
  } else {
    work->statuses[3] = (*machine)->DetachCurrentThread(machine);
  }
  return NULL;
}

NATIVE(jintArray, runOnOwnThread, jobject task, jint behaviour) {
  struct work work = {.callers_env = env, .behaviour = behaviour};
  work.task = behaviour == WITH_CALLERS_LOCAL ? task : (*env)->NewGlobalRef(env, task);
  (*env)->GetJavaVM(env, &work.machine);
  pthread_t thread;
  pthread_create(&thread, NULL, work_on_thread, &work);
  pthread_join(thread, NULL);
  jintArray statuses = (*env)->NewIntArray(env, 4);
  (*env)->SetIntArrayRegion(env, statuses, 0, 4, work.statuses);
  return statuses;
}
