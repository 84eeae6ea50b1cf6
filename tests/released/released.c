// The source of released.sandbox, which the first release's compiler wrote. Never rebuild that file: it stands for the
// ones that users have. It was made by `cheri-jni cc -O2 released.c -o released.sandbox`, and links none of newlib.
#include <jni.h>
#include <pthread.h>
#include <stdlib.h>

static jint calls;
static pthread_key_t key;

static void forget_calls(void) { calls = 0; }

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* vm, void* reserved) {
  return atexit(forget_calls) == 0 && pthread_key_create(&key, free) == 0 ? JNI_VERSION_1_8 : JNI_ERR;
}

JNIEXPORT jint JNICALL Java_org_cherijni_tests_binding_ReleasedFileTest_count(JNIEnv* env, jclass type) {
  jint* last = pthread_getspecific(key);
  if (last == NULL) {
    last = malloc(sizeof *last);
    pthread_setspecific(key, last);
  }
  *last = ++calls;
  return *last;
}

JNIEXPORT jint JNICALL Java_org_cherijni_tests_binding_ReleasedFileTest_accumulate(JNIEnv* env, jclass type,
                                                                                   jintArray values, jint length,
                                                                                   jint mode) {
  jint* elements = (*env)->GetIntArrayElements(env, values, NULL);
  jint total = 0;
  for (jint i = 0; i < length; i++) {
    total += elements[i];
    elements[i] = total;
  }
  (*env)->ReleaseIntArrayElements(env, values, elements, mode);
  return total;
}
