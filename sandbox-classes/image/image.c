// Decodes PNG and JPEG with stb_image, which was not written for hostile files. Nothing here knows about sandboxes.
#include <jni.h>

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_NO_LINEAR
#define STBI_NO_STDIO
#define STBI_FAILURE_USERMSG
#include <stb_image.h>

enum { CHANNELS = 4 };

// Null, with `failure` set, if there is no image to be had.
static stbi_uc* load(const stbi_uc* file, jsize length, jint most_pixels, jint size[2], const char** failure) {
  const int has_header = stbi_info_from_memory(file, length, &size[0], &size[1], NULL);
  if (has_header && (jlong)size[0] * size[1] > most_pixels) {
    *failure = "Too many pixels";
    return NULL;
  }
  stbi_uc* pixels = has_header ? stbi_load_from_memory(file, length, &size[0], &size[1], NULL, CHANNELS) : NULL;
  *failure = stbi_failure_reason() != NULL ? stbi_failure_reason() : "Corrupt image";
  return pixels;
}

JNIEXPORT jbyteArray JNICALL Java_org_cherijni_examples_ImageDecoder_decodePixels(JNIEnv* env, jclass type,
                                                                                  jbyteArray file, jint most_pixels,
                                                                                  jintArray size_out) {
  jbyte* bytes = (*env)->GetByteArrayElements(env, file, NULL);
  if (bytes == NULL) {
    return NULL;
  }
  jint size[2] = {0, 0};
  const char* failure = NULL;
  stbi_uc* pixels = load((const stbi_uc*)bytes, (*env)->GetArrayLength(env, file), most_pixels, size, &failure);
  (*env)->ReleaseByteArrayElements(env, file, bytes, JNI_ABORT);
  if (pixels == NULL) {
    (*env)->ThrowNew(env, (*env)->FindClass(env, "java/io/IOException"), failure);
    return NULL;
  }

  const jsize length = size[0] * size[1] * CHANNELS;
  jbyteArray result = (*env)->NewByteArray(env, length);
  if (result != NULL) {
    (*env)->SetByteArrayRegion(env, result, 0, length, (const jbyte*)pixels);
    (*env)->SetIntArrayRegion(env, size_out, 0, 2, size);
  }
  stbi_image_free(pixels);
  return result;
}
