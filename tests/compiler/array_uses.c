// Only the first of these may have its int[] in place. See test_driver.py.
#include <jni.h>
#include <setjmp.h>

#define GET(array) (*env)->GetIntArrayElements(env, array, NULL)
#define RELEASE(array, elements, mode) (*env)->ReleaseIntArrayElements(env, array, elements, mode)

struct context {
  jint* buffer;
  jmp_buf failure;
};

__attribute__((noinline)) static void scribble(struct context* context) { context->buffer[0] = 9; }

__attribute__((noinline)) static void scribble_and_fail(struct context* context) {
  if (++context->buffer[0] > 9) {
    longjmp(context->failure, 1);
  }
}

void Java_write_and_release(JNIEnv* env, jclass type, jintArray array) {
  struct context context = {.buffer = GET(array)};
  jint* elements = context.buffer;
  scribble(&context);
  RELEASE(array, elements, 0);
}

void Java_return_early(JNIEnv* env, jclass type, jintArray array) {
  jint* elements = GET(array);
  if (++elements[0] <= 9) {
    RELEASE(array, elements, 0);
  }
}

void Java_jump_past_release(JNIEnv* env, jclass type, jintArray array) {
  struct context context;
  if (setjmp(context.failure) == 0) {
    jint* elements = context.buffer = GET(array);
    scribble_and_fail(&context);
    RELEASE(array, elements, 0);
  }
}

// The source is the array as it was, however the two ranges overlap.
void Java_shift_by_region(JNIEnv* env, jclass type, jintArray array, jsize count) {
  jint* elements = GET(array);
  (*env)->GetIntArrayRegion(env, array, 0, count, elements + 1);
  RELEASE(array, elements, 0);
}

void Java_context_from_region(JNIEnv* env, jclass type, jintArray array, jbyteArray handle) {
  struct context* context = NULL;
  (*env)->GetByteArrayRegion(env, handle, 0, sizeof(void*), (jbyte*)&context);
  jint* elements = context->buffer = GET(array);
  scribble(context);
  RELEASE(array, elements, JNI_ABORT);
}

void Java_context_from_two_ints(JNIEnv* env, jclass type, jintArray array, unsigned high, unsigned low) {
  struct context* context = (struct context*)((unsigned long)high << 32 | low);
  jint* elements = context->buffer = GET(array);
  scribble(context);
  RELEASE(array, elements, JNI_ABORT);
}

void Java_address_by_region(JNIEnv* env, jclass type, jintArray array, jlongArray addresses) {
  const jlong address = (jlong)GET(array);
  (*env)->SetLongArrayRegion(env, addresses, 0, 1, &address);
}

void Java_address_by_elements(JNIEnv* env, jclass type, jintArray array, jlongArray addresses, jint mode) {
  jlong* results = (*env)->GetLongArrayElements(env, addresses, NULL);
  results[0] = (jlong)GET(array);
  (*env)->ReleaseLongArrayElements(env, addresses, results, mode);
}
