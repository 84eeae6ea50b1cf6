// Built twice, with -DRELEASE=1 and -DRELEASE=2. The first release crashes on a text that has no word.
#include <jni.h>
#include <stdlib.h>
#include <string.h>

#ifndef RELEASE
#define RELEASE 2
#endif

JNIEXPORT jint JNICALL Java_NativeCounter_version(JNIEnv* env, jobject self) { return RELEASE; }

JNIEXPORT jint JNICALL Java_NativeCounter_countWords(JNIEnv* env, jobject self, jstring text) {
  const char* characters = (*env)->GetStringUTFChars(env, text, NULL);
  char* copy = strdup(characters);
  (*env)->ReleaseStringUTFChars(env, text, characters);
  char* rest = NULL;
  const char* word = strtok_r(copy, " ", &rest);
#if RELEASE == 1
  if (word[0] == '#') {
    word = NULL;
  }
#else
  if (word != NULL && word[0] == '#') {
    word = NULL;
  }
#endif
  jint count = 0;
  for (; word != NULL; word = strtok_r(NULL, " ", &rest)) {
    ++count;
  }
  free(copy);
  return count;
}
