// The native methods of java.cherijni.jdk.Helpers.
#include <dlfcn.h>
#include <jni.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#pragma clang diagnostic ignored "-Wunused-parameter"

#define HELPER(type, name, ...) \
  JNIEXPORT type Java_java_cherijni_jdk_Helpers_##name(JNIEnv* env, jclass own, __VA_ARGS__)

HELPER(jlong, allocate, jint size) { return (jlong)malloc((size_t)size); }

HELPER(jobject, share, void* memory, jint size) { return (*env)->NewDirectByteBuffer(env, memory, size); }

HELPER(void, free, void* memory) { free(memory); }

HELPER(void, dispose, void (*function)(JNIEnv*, jlong), jlong pointer) { function(env, pointer); }

HELPER(jlong, inflate, jobject progress, jlong stream, jlong input, jint input_size, jlong output, jint output_size) {
  typedef jlong Inflate(JNIEnv*, jobject, jlong, jlong, jint, jlong, jint);
  static Inflate* _Atomic inflate;
  if (inflate == NULL) {
    void* library = dlopen("libzip.so", RTLD_LAZY | RTLD_NOLOAD);
    void (*find_fields)(JNIEnv*, jclass) = dlsym(library, "Java_java_util_zip_Inflater_initIDs");
    find_fields(env, (*env)->GetObjectClass(env, progress));
    inflate = dlsym(library, "Java_java_util_zip_Inflater_inflateBufferBuffer");
  }
  return inflate(env, progress, stream, input, input_size, output, output_size);
}

// As libfontmanager has it.
struct glyph {
  float advance[2];
  uint16_t width;
  uint16_t height;
  uint16_t row_bytes;
  float corner[2];
  void* cache_cell;
  const jbyte* pixels;
};

HELPER(jbyteArray, takeGlyph, struct glyph* glyph) {
  const jsize measures = offsetof(struct glyph, cache_cell);
  const jsize size = glyph->row_bytes * glyph->height;
  const jbyteArray bytes = (*env)->NewByteArray(env, measures + size);
  if (bytes != NULL) {
    (*env)->SetByteArrayRegion(env, bytes, 0, measures, (const jbyte*)glyph);
  }
  if (bytes != NULL && size != 0) {
    (*env)->SetByteArrayRegion(env, bytes, measures, size, glyph->pixels);
  }
  free(glyph);
  return bytes;
}
