#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CLASS process_IdentityTest
#include "tests/native/native_method.h"

// As foreign-function libraries find them, which passes over whatever takes their place.
static long call_in_libc(const char* name) { return ((pid_t(*)(void))dlsym(dlopen("libc.so.6", RTLD_NOW), name))(); }

NATIVE(jlong, processId) {
  return getpid() == call_in_libc("getpid") && getpid() == syscall(SYS_getpid) ? getpid() : -1;
}
NATIVE(jlong, threadId) {
  return gettid() == call_in_libc("gettid") && gettid() == syscall(SYS_gettid) ? gettid() : -1;
}

NATIVE(jboolean, signalsItself) {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &wanted, NULL);
  return kill(getpid(), 0) == 0 && tgkill(getpid(), gettid(), SIGUSR1) == 0 && sigwaitinfo(&wanted, NULL) == SIGUSR1 &&
         raise(SIGUSR1) == 0 && sigwaitinfo(&wanted, NULL) == SIGUSR1;
}

static int there[2], back[2];

static void* answer_and_wait(void* unused) {
  char byte = 0;
  while (write(back[1], &byte, 1) == 1 && read(there[0], &byte, 1) == 1) {
  }
  return unused;
}

NATIVE(jboolean, cancelsAThreadThatReads) {
  pthread_t thread;
  char byte = 0;
  void* result = NULL;
  return pipe(there) == 0 && pipe(back) == 0 && pthread_create(&thread, NULL, answer_and_wait, NULL) == 0 &&
         read(back[0], &byte, 1) == 1 && pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 &&
         result == PTHREAD_CANCELED;
}
