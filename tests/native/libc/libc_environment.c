// What a library sees of the JVM's time zone, locale and variables, and of its threads' ends.
#include <jni.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define METHOD(result, name) JNIEXPORT result JNICALL Java_org_cherijni_tests_libc_EnvironmentTest_##name

METHOD(jstring, describe)(JNIEnv* env, jclass type) {
  char date[64];
  char text[256];
  strftime(date, sizeof date, "%F %R %Z", localtime(&(time_t){0}));
  snprintf(text, sizeof text, "%s, %d characters, %s, %s", date, (int)mbstowcs(NULL, "caf\xc3\xa9", 0),
           getenv("HOME") ?: "no home", getenv("TOKEN") ?: "no token");
  return (*env)->NewStringUTF(env, text);
}

METHOD(jboolean, findsItsJvm)(JNIEnv* env, jclass type) {
  JavaVM* own = NULL;
  JavaVM* found = NULL;
  jsize count = 0;
  (*env)->GetJavaVM(env, &own);
  return JNI_GetCreatedJavaVMs(&found, 1, &count) == JNI_OK && count == 1 && found == own;
}

static pthread_key_t key;
static JavaVM* machine;
static _Thread_local int own_number;
static atomic_int destroyed;

// As libraries do, it detaches a thread that may have been attached.
static void destroy(void* value) {
  (*machine)->DetachCurrentThread(machine);
  destroyed += *(int*)value;
}

static void make_key(void) { pthread_key_create(&key, destroy); }

METHOD(void, keepForThread)(JNIEnv* env, jclass type, jint number) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_key);
  (*env)->GetJavaVM(env, &machine);
  own_number = number;
  pthread_setspecific(key, &own_number);
}

METHOD(jint, destroyed)(JNIEnv* env, jclass type) { return destroyed; }

static void spin(void* value) {
  for (;;) {
    ++destroyed;
  }
}

METHOD(void, spinAtThreadEnd)(JNIEnv* env, jclass type) {
  pthread_key_create(&key, spin);
  pthread_setspecific(key, &key);
}

// Attaches and detaches, which must not take the exiting thread out of the JVM.
static void say_destructor(void* value) {
  void* env = NULL;
  (*machine)->AttachCurrentThread(machine, &env, NULL);
  (*machine)->DetachCurrentThread(machine);
  printf("destructor, ");
}

static void say_handler(void) { printf("handler"); }

METHOD(void, speakAtEnd)(JNIEnv* env, jclass type) {
  (*env)->GetJavaVM(env, &machine);
  pthread_key_create(&key, say_destructor);
  pthread_setspecific(key, &key);
  (void)atexit(say_handler);
}
