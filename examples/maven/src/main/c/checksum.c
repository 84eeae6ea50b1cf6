// Ordinary JNI code with an ordinary bug: it trusts its caller's length.
#include <jni.h>

JNIEXPORT jint JNICALL Java_com_example_Checksum_of(JNIEnv* env, jclass type, jbyteArray data, jint length) {
  jbyte* bytes = (*env)->GetByteArrayElements(env, data, NULL);
  if (bytes == NULL) {
    return 0;
  }
  unsigned sum = 0;
  for (jint i = 0; i < length; ++i) {
    sum = 31 * sum + (unsigned char)bytes[i];
  }
  (*env)->ReleaseByteArrayElements(env, data, bytes, JNI_ABORT);
  return (jint)sum;
}
