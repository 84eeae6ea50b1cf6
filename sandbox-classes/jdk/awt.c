// What the JDK's libraries import from libawt.
#include <jni.h>

#include "sandbox-classes/jdk/unused.h"

// The original has the JVM call `dispose` once `owner` is unreachable. Here `owner` is an array from Lcms.java, which
// hands the function back to this sandbox.
JNIEXPORT void Disposer_AddRecord(JNIEnv* env, jobject owner, void (*dispose)(JNIEnv*, jlong), jlong pointer) {
  (void)pointer;
  const jlong function = (jlong)dispose;
  const jthrowable pending = (*env)->ExceptionOccurred(env);
  (*env)->ExceptionClear(env);
  (*env)->SetLongArrayRegion(env, owner, 0, 1, &function);
  if (pending != NULL) {
    (*env)->Throw(env, pending);
  }
}

// Java 2D's tracing, which is off by default.
JNIEXPORT void J2dTraceImpl(int level, jboolean ends_line, const char* format, ...) {
  (void)level;
  (void)ends_line;
  (void)format;
}

// For drawing glyphs, and for an X server's fonts.
UNUSED(AWTCharAdvance)
UNUSED(AWTCountFonts)
UNUSED(AWTDrawGlyphList)
UNUSED(AWTFontAscent)
UNUSED(AWTFontDefaultChar)
UNUSED(AWTFontDescent)
UNUSED(AWTFontGenerateImage)
UNUSED(AWTFontMaxBounds)
UNUSED(AWTFontMaxByte1)
UNUSED(AWTFontMaxCharOrByte2)
UNUSED(AWTFontMinByte1)
UNUSED(AWTFontMinCharOrByte2)
UNUSED(AWTFontPerChar)
UNUSED(AWTFontTextExtents16)
UNUSED(AWTFreeChar)
UNUSED(AWTFreeFont)
UNUSED(AWTLoadFont)
UNUSED(AccelGlyphCache_RemoveAllCellInfos)
UNUSED(GetNativePrim)
UNUSED(GrPrim_Sg2dGetClip)
UNUSED(GrPrim_Sg2dGetCompInfo)
UNUSED(GrPrim_Sg2dGetEaRGB)
UNUSED(GrPrim_Sg2dGetLCDTextContrast)
UNUSED(GrPrim_Sg2dGetPixel)
UNUSED(Region_GetBounds)
UNUSED(SurfaceData_GetOps)
UNUSED(SurfaceData_InitOps)
UNUSED(SurfaceData_IntersectBounds)
