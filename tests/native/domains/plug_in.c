// The native half of PlugIn.java, under both the names that it is reached by.
#include <fcntl.h>
#include <jni.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COUNT, CRASH, SPIN, FILL, WORK };

static int count;
static char* volatile kept;

static jint act(jint action) {
  enum { MEBIBYTES = 32 << 20 };
  switch (action) {
    case COUNT:
      return ++count;
    case CRASH:
      abort();
    case SPIN:
      for (volatile unsigned turns = 0;; ++turns) {
      }
    case FILL:
      kept = malloc(MEBIBYTES);
      return memset(kept, 1, MEBIBYTES) != NULL;
    default:
      for (volatile int turns = 0; turns < 1000000; ++turns) {
      }
      return 0;
  }
}

JNIEXPORT jint JNICALL Java_org_cherijni_tests_domains_PlugIn_annotated(JNIEnv* env, jclass type, jint action) {
  return act(action);
}

JNIEXPORT jint JNICALL Java_org_cherijni_tests_domains_PlugIn_00024Loaded_act(JNIEnv* env, jclass type, jint action) {
  return act(action);
}

JNIEXPORT jboolean JNICALL Java_org_cherijni_tests_domains_PlugIn_00024Loaded_create(JNIEnv* env, jclass type,
                                                                                     jstring path) {
  const char* name = (*env)->GetStringUTFChars(env, path, NULL);
  const int file = open(name, O_WRONLY | O_CREAT, 0600);
  (*env)->ReleaseStringUTFChars(env, path, name);
  return file >= 0 && close(file) == 0;
}
