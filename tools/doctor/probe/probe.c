// What `cheri-jni doctor` runs in each kind of sandbox.
#include <jni.h>

JNIEXPORT jint JNICALL Java_Probe_first(JNIEnv* env, jclass type, jintArray values) {
  (void)type;
  jint* volatile elements = values == NULL ? NULL : (*env)->GetIntArrayElements(env, values, NULL);
  const jint first = elements[0];  // Crashes on purpose if there is no array.
  (*env)->ReleaseIntArrayElements(env, values, elements, JNI_ABORT);
  return first;
}
