// The one function of libjvm.so that makes sense in a library: there is one JVM, and it is running.
extern const void* const cheri_jni_virtual_machine;

int JNI_GetCreatedJavaVMs(const void** machines, int capacity, int* count) {
  if (capacity > 0) {
    machines[0] = &cheri_jni_virtual_machine;
  }
  if (count != 0) {
    *count = 1;
  }
  return 0;
}
