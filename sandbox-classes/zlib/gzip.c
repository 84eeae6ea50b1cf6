// Java's way in to zlib: one gzip member at a time, between direct buffers.
#include <jni.h>
#include <zlib.h>

enum { kGzipWindowBits = 15 + 16, kMemoryLevel = 8 };

static z_stream stream_between(JNIEnv* env, jobject input, jint length, jobject output) {
  const jlong capacity = (*env)->GetDirectBufferCapacity(env, output);
  const z_stream stream = {.next_in = (*env)->GetDirectBufferAddress(env, input),
                           .avail_in = (uInt)length,
                           .next_out = (*env)->GetDirectBufferAddress(env, output),
                           .avail_out = capacity < 0 ? 0 : (uInt)capacity};
  return stream;
}

static jint conclude(JNIEnv* env, const z_stream* stream, int status) {
  if (status != Z_STREAM_END) {
    jclass failure = (*env)->FindClass(env, "java/io/IOException");
    if (failure != NULL) {
      (*env)->ThrowNew(env, failure, stream->msg != NULL ? stream->msg : zError(status));
    }
  }
  return (jint)stream->total_out;
}

JNIEXPORT jint JNICALL Java_org_cherijni_examples_Zlib_gzip(JNIEnv* env, jclass type, jobject input, jint length,
                                                            jobject output) {
  z_stream stream = stream_between(env, input, length, output);
  int status =
      deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindowBits, kMemoryLevel, Z_DEFAULT_STRATEGY);
  if (status == Z_OK) {
    status = deflate(&stream, Z_FINISH);
    deflateEnd(&stream);
  }
  return conclude(env, &stream, status == Z_OK ? Z_BUF_ERROR : status);
}

JNIEXPORT jint JNICALL Java_org_cherijni_examples_Zlib_gunzip(JNIEnv* env, jclass type, jobject input, jint length,
                                                              jobject output) {
  z_stream stream = stream_between(env, input, length, output);
  int status = inflateInit2(&stream, kGzipWindowBits);
  if (status == Z_OK) {
    status = inflate(&stream, Z_FINISH);
    inflateEnd(&stream);
  }
  return conclude(env, &stream, status);
}

JNIEXPORT jint JNICALL Java_org_cherijni_examples_Zlib_gunzipTrusted(JNIEnv* env, jclass type, jobject input,
                                                                     jint length, jobject output) {
  return Java_org_cherijni_examples_Zlib_gunzip(env, type, input, length, output);
}
