// The C library's per-thread state and locks, for Java's threads to contend over.
#define _GNU_SOURCE
#include <errno.h>
#include <jni.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define METHOD(result, name) JNIEXPORT result JNICALL Java_org_cherijni_tests_libc_ThreadsTest_##name

static pthread_mutex_t mutexes[] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t all_here = PTHREAD_COND_INITIALIZER;

// Returns when `count` threads have called it.
static void meet(int count) {
  static int arrived;
  pthread_mutex_lock(&mutexes[0]);
  const int goal = arrived++ / count * count + count;
  pthread_cond_broadcast(&all_here);
  while (arrived < goal) {
    pthread_cond_wait(&all_here, &mutexes[0]);
  }
  pthread_mutex_unlock(&mutexes[0]);
}

static pthread_key_t key;
static atomic_int keys_made;

static void make_key(void) {
  usleep(10000);
  keys_made += pthread_key_create(&key, NULL) == 0;
}

// Every thread sets its own values before any reads them back.
METHOD(jboolean, keepsOwnState)(JNIEnv* env, jclass type, jint value, jint threads) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_key);
  pthread_setspecific(key, &value);
  errno = value;
  meet(threads);
  return errno == value && pthread_getspecific(key) == &value && keys_made == 1;
}

static volatile jlong totals[3];
static atomic_long atomic_total;

// Gives up the processor between reading and writing, so that without a lock updates get lost.
static void add_slowly(volatile jlong* total, int round) {
  const jlong before = *total;
  if (round % 16 == 0) {
    sched_yield();
  }
  *total = before + 1;
}

METHOD(jboolean, count)(JNIEnv* env, jclass type, jint rounds, jint threads) {
  jboolean steady = JNI_TRUE;
  meet(threads);
  for (int round = 0; round < rounds; ++round) {
    for (int i = 0; i < 2; ++i) {
      pthread_mutex_lock(&mutexes[i]);
      add_slowly(&totals[i], round);
      pthread_mutex_unlock(&mutexes[i]);
    }
    pthread_rwlock_wrlock(&shared);
    add_slowly(&totals[2], round);
    pthread_rwlock_unlock(&shared);

    pthread_rwlock_rdlock(&shared);
    const jlong seen = totals[2];
    add_slowly(&(jlong){0}, round);
    steady &= totals[2] == seen;
    pthread_rwlock_unlock(&shared);
    ++atomic_total;
  }
  return steady;
}

METHOD(jlong, total)(JNIEnv* env, jclass type, jint which) { return which < 3 ? totals[which] : atomic_total; }

// Writes to one stream from every thread, and returns all that it holds.
METHOD(jstring, printLines)(JNIEnv* env, jclass type, jint thread, jint lines, jint threads) {
  static FILE* stream;
  static char* text;
  static size_t size;
  if (thread == 0) {
    stream = open_memstream(&text, &size);
  }
  meet(threads);
  for (int line = 0; line < lines; ++line) {
    fprintf(stream, "%d %d %.2f\n", thread, line, line + 0.25);
  }
  meet(threads);
  return thread == 0 && fclose(stream) == 0 ? (*env)->NewStringUTF(env, text) : NULL;
}

JNIEXPORT void JNICALL Java_org_cherijni_tests_libc_OutputTest_print(JNIEnv* env, jclass type, jint number) {
  printf("[%d]", number);
}
