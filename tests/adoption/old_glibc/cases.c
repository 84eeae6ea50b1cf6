// What glibc 2.28 does in another way than later ones, or in another file.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <jni.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static sem_t done;

static void post(void* unused) { sem_post(&done); }
static void post_for_signal(int signal) { sem_post(&done); }
static void post_for_timer(union sigval unused) { sem_post(&done); }

static int await(void) { return sem_wait(&done) == 0; }

static void* sleep_for_ever(void* unused) {
  pthread_cleanup_push(post, NULL);
  sem_post(&done);
  for (;;) {
    pause();
  }
  pthread_cleanup_pop(0);
}

static int cancels_a_thread(void) {
  pthread_t thread;
  void* result = NULL;
  return pthread_create(&thread, NULL, sleep_for_ever, NULL) == 0 && await() && pthread_cancel(thread) == 0 &&
         pthread_join(thread, &result) == 0 && await() && result == PTHREAD_CANCELED;
}

static int raises_a_signal(void) {
  return signal(SIGUSR1, post_for_signal) != SIG_ERR && raise(SIGUSR1) == 0 && sem_trywait(&done) == 0;
}

static int runs_a_timer_on_a_thread(void) {
  struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = post_for_timer};
  timer_t timer;
  return timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
         timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1000}}, NULL) == 0 && await() &&
         timer_delete(timer) == 0;
}

static int sleeps(void) { return nanosleep(&(struct timespec){0, 1000}, NULL) == 0; }

static int uses_a_file(void) {
  struct stat by_name;
  struct stat by_descriptor;
  FILE* file = fopen("data/file", "w");
  return file != NULL && fputs("four", file) >= 0 && fflush(file) == 0 && fstat(fileno(file), &by_descriptor) == 0 &&
         lstat("data/file", &by_name) == 0 && by_name.st_size + by_descriptor.st_size == 8 && fclose(file) == 0 &&
         unlink("data/file") == 0;
}

static int opens_a_library(void) {
  void* library = dlerror() == NULL ? dlopen("libm.so.6", RTLD_NOW) : NULL;
  double (*root)(double) = library != NULL ? (double (*)(double))dlsym(library, "sqrt") : NULL;
  return root != NULL && root(9) == 3;
}

#define CASE(name) {#name, name}
static const struct {
  const char* name;
  int (*holds)(void);
} cases[] = {CASE(sleeps),          CASE(opens_a_library), CASE(cancels_a_thread), CASE(runs_a_timer_on_a_thread),
             CASE(raises_a_signal), CASE(uses_a_file)};

JNIEXPORT jstring Java_Cases_run(JNIEnv* env, jclass type, jint number) {
  if (number >= (jint)(sizeof cases / sizeof *cases)) {
    return NULL;
  }
  char line[100];
  sem_init(&done, 0, 0);
  snprintf(line, sizeof line, "%s %s: %s", gnu_get_libc_version(), cases[number].name,
           cases[number].holds() ? "yes" : "no");
  return (*env)->NewStringUTF(env, line);
}

// It would end a plain JVM, so a sandbox refuses it and says so.
JNIEXPORT void Java_Cases_crash(JNIEnv* env, jclass type) {
  if (raise(SIGTERM) != 0 && errno == EPERM) {
    *(volatile int*)NULL = 0;
  }
}
