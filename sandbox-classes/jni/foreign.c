#include "sandbox-classes/jni/foreign.h"

static uint64_t bits_of(double value) { return (uint64_t)(jvalue){.d = value}.j; }

// Without `results`, it gives the one that is wanted.
FOREIGN(jlong, call, jlong function, jlong a, jlong b, jlong c, jlong d, jlong e, jlong f, double s, double t, double u,
        double v, double w, double x, double y, double z, jlongArray stack, jint stack_words, jlongArray results,
        jint result_words, jint wanted) {
  uint64_t on_stack[stack_words > 0 ? stack_words : 1];
  __attribute__((aligned(16))) uint64_t padded[result_words + 1];
  uint64_t* all = &padded[1];  // So a structure is aligned as any may need.
  if (stack_words > 0) {
    (*env)->GetLongArrayRegion(env, stack, 0, stack_words, (jlong*)on_stack);
  }
  for (jint index = 0; index < result_words; ++index) {
    all[index] = 0;
  }
  struct cheri_jni_call_frame frame = {
      {result_words > STRUCTURE_RESULT ? (uint64_t)&all[STRUCTURE_RESULT] : (uint64_t)a, b, c, d, e, f},
      {bits_of(s), bits_of(t), bits_of(u), bits_of(v), bits_of(w), bits_of(x), bits_of(y), bits_of(z)},
      on_stack,
      {0}};
  const int error = __cheri_jni_invoke(function, &frame, stack_words);
  for (int index = 0; index < STRUCTURE_RESULT; ++index) {
    const uint64_t result = index == ERRNO_RESULT ? (uint32_t)error : frame.results[index];
    all[index] = (wanted >> index & 1) == 0 ? 0 : (wanted & HAS_32_BITS) != 0 ? (uint32_t)result : result;
  }
  if (results == NULL) {
    return (jlong)(all[0] | all[1]);
  }
  (*env)->SetLongArrayRegion(env, results, 0, result_words, (const jlong*)all);
  return 0;
}

FOREIGN(jlong, find, jbyteArray name, jint length) {
  char copy[length + 1];
  (*env)->GetByteArrayRegion(env, name, 0, length, (jbyte*)copy);
  copy[length] = '\0';
  return (jlong)__cheri_jni_find(copy);
}

void __cheri_jni_upcall(uint64_t number, struct cheri_jni_call_frame* frame) {
  __cheri_jni_host_call(CHERI_JNI_UPCALL, number, (uint64_t)frame, 0, 0, 0);
}
