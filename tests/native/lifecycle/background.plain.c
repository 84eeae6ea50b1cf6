// A library whose own thread fails between calls.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define CLASS lifecycle_FaultReportTest_00024Background
#include "tests/native/native_method.h"

static int level = 1;
static char trigger[4096];

static void* abort_when_told(void* unused) {
  while (access(trigger, F_OK) != 0) {
    usleep(1000);
  }
  abort();
}

NATIVE(jint, level) { return level; }

NATIVE(void, setLevelAndAbortOnceExists, jint value, jstring file) {
  level = value;
  (*env)->GetStringUTFRegion(env, file, 0, (*env)->GetStringLength(env, file), trigger);
  pthread_t thread;
  pthread_create(&thread, NULL, abort_when_told, NULL);
}
