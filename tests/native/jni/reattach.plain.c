// Runs outside any sandbox, as a JVM agent. Its thread blocks all signals, as the threads of many libraries do.
#include <pthread.h>
#include <signal.h>

#define CLASS jni_ReattachTest
#include "tests/native/native_method.h"

static JavaVM* machine;

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM* vm, char* options, void* reserved) {
  machine = vm;
  return JNI_OK;
}

static void* attach_twice(void* task) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, NULL);
  for (jint round = 0; round < 2; ++round) {
    JNIEnv* env = NULL;
    (*machine)->AttachCurrentThread(machine, (void**)&env, NULL);
    (*env)->CallVoidMethod(env, task, (*env)->GetMethodID(env, (*env)->GetObjectClass(env, task), "accept", "(I)V"),
                           round);
    (*machine)->DetachCurrentThread(machine);
  }
  return NULL;
}

NATIVE(void, attachTwice, jobject task) {
  pthread_t thread;
  pthread_create(&thread, NULL, attach_twice, (*env)->NewGlobalRef(env, task));
  pthread_join(thread, NULL);
}
