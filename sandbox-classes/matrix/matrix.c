// Multiplies square matrices, stored by rows.
#include <jni.h>
#include <stddef.h>

static void multiply(const jint* left, const jint* right, jint* product, size_t side) {
  for (size_t row = 0; row < side; ++row) {
    for (size_t column = 0; column < side; ++column) {
      unsigned sum = 0;
      for (size_t step = 0; step < side; ++step) {
        sum += (unsigned)left[row * side + step] * (unsigned)right[step * side + column];
      }
      product[row * side + column] = (jint)sum;
    }
  }
}

JNIEXPORT void JNICALL Java_org_cherijni_examples_Matrix_multiply(JNIEnv* env, jclass type, jintArray left,
                                                                  jintArray right, jintArray product, jint side) {
  jint* left_elements = (*env)->GetIntArrayElements(env, left, NULL);
  jint* right_elements = left_elements == NULL ? NULL : (*env)->GetIntArrayElements(env, right, NULL);
  jint* product_elements = right_elements == NULL ? NULL : (*env)->GetIntArrayElements(env, product, NULL);
  if (product_elements != NULL) {
    multiply(left_elements, right_elements, product_elements, (size_t)side);
    (*env)->ReleaseIntArrayElements(env, product, product_elements, 0);
  }
  if (right_elements != NULL) {
    (*env)->ReleaseIntArrayElements(env, right, right_elements, JNI_ABORT);
  }
  if (left_elements != NULL) {
    (*env)->ReleaseIntArrayElements(env, left, left_elements, JNI_ABORT);
  }
}
