// One of the JDK's libraries with bugs added. The inputs that set them off are in Faulting.java.
#include <dlfcn.h>
#include <jni.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define PASS_ON(...) \
  ((__typeof__(&THIS))dlsym(dlopen(ORIGINAL, RTLD_LAZY | RTLD_NOLOAD), __func__))(env, self, __VA_ARGS__)

__attribute__((unused)) static void crash_if(int condition) {
  if (condition) {
    *(volatile int*)sizeof(int) = 0;
  }
}

#ifdef FOR_javajpeg

#define THIS Java_com_sun_imageio_plugins_jpeg_JPEGImageReader_readImage
JNIEXPORT jboolean THIS(JNIEnv* env, jobject self, jint index, jlong reader, jobject row, jint bands, jintArray order,
                        jobject sizes, jint x, jint y, jint width, jint height, jint step_x, jint step_y, jobject q,
                        jobject dc, jobject ac, jint first, jint last, jboolean updates) {
  if (width == 13) {
    (*env)->SetIntArrayRegion(env, order, 0, 3, (const jint[]){2, 2, 2});
    crash_if(1);
  }
  if (width == 14) {
    const jclass type = (*env)->GetObjectClass(env, self);
    (*env)->SetLongField(env, self, (*env)->GetFieldID(env, type, "structPointer", "J"), 8);
  }
  return PASS_ON(index, reader, row, bands, order, sizes, x, y, width, height, step_x, step_y, q, dc, ac, first, last,
                 updates);
}

#elif defined(FOR_lcms)

#define THIS Java_sun_java2d_cmm_lcms_LCMS_getTagNative
JNIEXPORT jobject THIS(JNIEnv* env, jobject self, jlong profile, jint tag) {
  crash_if(tag == 13);
  if (tag == 14) {
    const jclass type = (*env)->FindClass(env, "sun/java2d/Disposer");
    const jmethodID add = (*env)->GetStaticMethodID(env, type, "addRecord", "(Ljava/lang/Object;JJ)V");
    (*env)->CallStaticVoidMethod(env, type, add, (*env)->NewByteArray(env, 1), (jlong)8, (jlong)8);
  }
  return PASS_ON(profile, tag);
}

#elif defined(FOR_zip)

#define THIS Java_java_util_zip_Inflater_inflateBufferBuffer
JNIEXPORT jlong THIS(JNIEnv* env, jobject self, jlong stream, const char* input, jint size, char* output, jint room) {
  crash_if(size == 5 && memcmp(input, "crash", 5) == 0);
  if (size == 4 && memcmp(input, "long", 4) == 0) {
    return (jlong)(room + 1) << 31;
  }
  if (size == 4 && memcmp(input, "back", 4) == 0) {
    PASS_ON(stream, input, size, output, room);
    const jthrowable thrown = (*env)->ExceptionOccurred(env);
    (*env)->ExceptionClear(env);
    (*env)->SetIntField(env, self, (*env)->GetFieldID(env, (*env)->GetObjectClass(env, self), "inputConsumed", "I"),
                        -9);
    return (*env)->Throw(env, thrown);
  }
  return PASS_ON(stream, input, size, output, room);
}
#undef THIS

#define THIS Java_java_util_zip_Deflater_deflateBufferBuffer
JNIEXPORT jlong THIS(JNIEnv* env, jobject self, jlong stream, const char* input, jint size, char* output, jint room,
                     jint flush, jint settings) {
  crash_if(size == 5 && memcmp(input, "crash", 5) == 0);
  return PASS_ON(stream, input, size, output, room, flush, settings);
}
#undef THIS

#define THIS Java_java_util_zip_Adler32_updateByteBuffer
JNIEXPORT jint THIS(JNIEnv* env, jobject self, jint sum, const char* input, jint offset, jint size) {
  crash_if(size == 5 && memcmp(input, "crash", 5) == 0);
  return PASS_ON(sum, input, offset, size);
}

#elif defined(FOR_fontmanager)

#define THIS Java_sun_font_FreetypeFontScaler_initNativeScaler
JNIEXPORT jlong THIS(JNIEnv* env, jobject self, jobject font, jint type, jint index, jboolean cjk, jint file_size) {
  crash_if(file_size == 1300000);
  return PASS_ON(font, type, index, cjk, file_size);
}
#undef THIS

#define THIS Java_sun_font_FreetypeFontScaler_getGlyphImageNative
JNIEXPORT uint16_t* THIS(JNIEnv* env, jobject self, jobject font, jlong context, jlong scaler, jint code) {
  crash_if(code == 113);
  uint16_t* glyph = PASS_ON(font, context, scaler, code);
  if (code == 114) {
    glyph[4] = 60000;  // Its width.
  }
  if (code == 115) {
    memcpy(glyph + 16, &(uint64_t){8}, sizeof(uint64_t));  // Its pixels' address.
  }
  return glyph;
}
#undef THIS

#define THIS Java_sun_font_FreetypeFontScaler_getGlyphOutlineNative
JNIEXPORT jobject THIS(JNIEnv* env, jobject self, jobject font, jlong context, jlong scaler, jint code, jfloat x,
                       jfloat y) {
  if (code != 116) {
    return PASS_ON(font, context, scaler, code, x, y);
  }
  const jclass type = (*env)->FindClass(env, "java/awt/geom/GeneralPath");
  return (*env)->NewObject(env, type, (*env)->GetMethodID(env, type, "<init>", "(I[BI[FI)V"), 1,
                           (*env)->NewByteArray(env, 9), 9, (*env)->NewFloatArray(env, 2), 2);
}
#undef THIS

#define THIS Java_sun_font_SunLayoutEngine_shape
JNIEXPORT jboolean THIS(JNIEnv* env, jobject self, jobject font, jobject strike, jfloat size, jobject matrix,
                        jlong face, jobject text, jobject glyphs, jint script, jint start, jint end, jint base,
                        jobject point, jint flags, jint slot) {
  crash_if(end - start == 13);
  return PASS_ON(font, strike, size, matrix, face, text, glyphs, script, start, end, base, point, flags, slot);
}

#endif
