// Trusts its caller's length, as so much JNI code does. Nothing here knows about sandboxes.
#include <jni.h>

JNIEXPORT jint JNICALL Java_org_cherijni_examples_Sum_sumArray(JNIEnv* env, jobject self, jintArray values,
                                                               jint length) {
  jint* elements = (*env)->GetIntArrayElements(env, values, NULL);
  if (elements == NULL) {
    return 0;
  }
  unsigned total = 0;
  for (jint index = 0; index < length; ++index) {
    total += (unsigned)elements[index];
  }
  (*env)->ReleaseIntArrayElements(env, values, elements, JNI_ABORT);
  return (jint)total;
}
