// For each row that it decodes, the JPEG library releases its input and its row, calls Java, and takes both again. In a
// sandbox each of those is a copy. So it gets a JNIEnv that keeps both arrays, and copies only what has changed hands.
#include "sandbox-classes/jdk/jpeg_rows.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>

struct kept {
  jarray array;  // The library's global reference.
  jbyte* bytes;
  jsize size;
  bool is_current;
};

struct reading {
  JNIEnv functions;  // First, so that this is a JNIEnv.
  JNIEnv* real;
  jarray given_row;
  struct kept row;
  struct kept input;
};

static _Thread_local struct reading* current;

JNIEnv* environment_for_rows(void) { return (JNIEnv*)current; }

// Null for any other array, such as a table.
static struct kept* kept_for(struct reading* reading, jarray array) {
  JNIEnv* env = reading->real;
  if (array == reading->row.array || array == reading->input.array) {
    return array == reading->row.array ? &reading->row : &reading->input;
  }
  struct kept* kept = (*env)->IsSameObject(env, array, reading->given_row) ? &reading->row : &reading->input;
  if (kept->array != NULL || (*env)->GetObjectRefType(env, array) != JNIGlobalRefType) {
    return NULL;
  }
  kept->size = (*env)->GetArrayLength(env, array);
  kept->bytes = malloc((size_t)kept->size);
  kept->array = kept->bytes != NULL ? array : NULL;
  return kept->bytes != NULL ? kept : NULL;
}

static void write_back(JNIEnv* env, const struct kept* kept) {
  if (kept->is_current) {
    (*env)->SetByteArrayRegion(env, kept->array, 0, kept->size, kept->bytes);
  }
}

static void* get_critical(JNIEnv* own, jarray array, jboolean* is_copy) {
  struct reading* reading = (struct reading*)own;
  JNIEnv* env = reading->real;
  struct kept* kept = array == NULL ? NULL : kept_for(reading, array);
  if (kept == NULL) {
    return (*env)->GetPrimitiveArrayCritical(env, array, is_copy);
  }
  if (!kept->is_current) {
    (*env)->GetByteArrayRegion(env, array, 0, kept->size, kept->bytes);
    kept->is_current = true;
  }
  return kept->bytes;
}

// The library never reads the row, so it does not matter what Java then does to that.
static void release_critical(JNIEnv* own, jarray array, void* bytes, jint mode) {
  const struct reading* reading = (struct reading*)own;
  if (bytes == reading->row.bytes) {
    write_back(reading->real, &reading->row);
  } else if (bytes != reading->input.bytes) {
    (*reading->real)->ReleasePrimitiveArrayCritical(reading->real, array, bytes, mode);
  }
}

// Java may use another reader meanwhile.
#define CALL_JAVA(statement)                      \
  struct reading* reading = (struct reading*)own; \
  JNIEnv* env = reading->real;                    \
  va_list arguments;                              \
  va_start(arguments, method);                    \
  current = NULL;                                 \
  statement;                                      \
  current = reading;                              \
  va_end(arguments)

static void call_void(JNIEnv* own, jobject reader, jmethodID method, ...) {
  CALL_JAVA((*env)->CallVoidMethodV(env, reader, method, arguments));
}

static jlong call_long(JNIEnv* own, jobject reader, jmethodID method, ...) {
  CALL_JAVA(const jlong result = (*env)->CallLongMethodV(env, reader, method, arguments));
  return result;
}

// The only such method fills the input.
static jint call_int(JNIEnv* own, jobject reader, jmethodID method, ...) {
  CALL_JAVA(write_back(env, &reading->input);
            const jint result = (*env)->CallIntMethodV(env, reader, method, arguments));
  reading->input.is_current = false;
  return result;
}

typedef jboolean ReadImage(JNIEnv*, jobject, jint, jlong, jarray, jint, jobject, jobject, jint, jint, jint, jint, jint,
                           jint, jobject, jobject, jobject, jint, jint, jboolean);

JNIEXPORT jboolean Java_java_cherijni_jdk_Helpers_readImage(JNIEnv* env, jclass helpers, jobject reader, jint index,
                                                            jlong structure, jarray row, jint bands, jobject order,
                                                            jobject sizes, jint x, jint y, jint width, jint height,
                                                            jint step_x, jint step_y, jobject q, jobject dc, jobject ac,
                                                            jint first_pass, jint last_pass, jboolean wants_updates) {
  (void)helpers;
  static ReadImage* _Atomic read_image;
  if (read_image == NULL) {
    read_image = dlsym(dlopen("libjavajpeg.so", RTLD_LAZY | RTLD_NOLOAD),
                       "Java_com_sun_imageio_plugins_jpeg_JPEGImageReader_readImage");
  }
  // The sandbox's own functions pay no heed to which JNIEnv they are given.
  struct JNINativeInterface_ functions = **env;
  functions.GetPrimitiveArrayCritical = get_critical;
  functions.ReleasePrimitiveArrayCritical = release_critical;
  functions.CallVoidMethod = call_void;
  functions.CallIntMethod = call_int;
  functions.CallLongMethod = call_long;
  struct reading reading = {.functions = &functions, .real = env, .given_row = row};
  struct reading* outer = current;
  current = &reading;
  const jboolean is_aborted =
      read_image(&reading.functions, reader, index, structure, row, bands, order, sizes, x, y, width, height, step_x,
                 step_y, q, dc, ac, first_pass, last_pass, wants_updates);
  current = outer;
  const jthrowable thrown = (*env)->ExceptionOccurred(env);
  (*env)->ExceptionClear(env);
  write_back(env, &reading.input);
  if (thrown != NULL) {
    (*env)->Throw(env, thrown);
  }
  free(reading.row.bytes);
  free(reading.input.bytes);
  return is_aborted;
}
