// Native methods of every shape.
#include <stdio.h>

#define CLASS binding_Shapes
#include "tests/native/native_method.h"

NATIVE(jboolean, echo__Z, jboolean value) { return value; }
NATIVE(jbyte, echo__B, jbyte value) { return value; }
NATIVE(jchar, echo__C, jchar value) { return value; }
NATIVE(jshort, echo__S, jshort value) { return value; }
NATIVE(jint, echo__I, jint value) { return value; }
NATIVE(jlong, echo__J, jlong value) { return value; }
NATIVE(jfloat, echo__F, jfloat value) { return value; }
NATIVE(jdouble, echo__D, jdouble value) { return value; }
NATIVE(jobject, echo__Ljava_lang_String_2, jobject value) { return value; }
NATIVE(jobject, echo___3_3I, jobject value) { return value; }

NATIVE(jobject, receiver) { return self; }
NATIVE(jobject, staticReceiver) { return self; }
NATIVE(void, whileLocked, jobject callback) { run_java(env, callback); }
NATIVE(void, whileClassLocked, jobject callback) { run_java(env, callback); }
NATIVE(jint, under_1score_00024and_000e9_04e2d) { return 1; }
NATIVE(jdouble, wrongSignature, jdouble value) { return value; }

// More integers and more floats than there are registers, interleaved.
NATIVE(jstring, crowd, jbyte a, jfloat b, jshort c, jdouble d, jchar e, jfloat f, jint g, jdouble h, jlong i, jfloat j,
       jboolean k, jdouble l, jstring m, jfloat n, jbyte o, jdouble p, jstring q, jfloat r, jshort s, jdouble t) {
  char line[256];
  snprintf(line, sizeof line, "%d %d %d %d %d %d %d %d %lld %d %d %d %d %d %d %d %d %d %d %d", a, (int)b, c, (int)d, e,
           (int)f, g, (int)h, (long long)i, (int)j, k, (int)l, (*env)->GetStringLength(env, m), (int)n, o, (int)p,
           q == NULL, (int)r, s, (int)t);
  return (*env)->NewStringUTF(env, line);
}

JNIEXPORT jint JNICALL Java_org_cherijni_tests_binding_Isolated_count(JNIEnv* env, jclass type) {
  static jint count;
  return ++count;
}

JNIEXPORT jint JNICALL Java_org_cherijni_tests_binding_Rivalry_annotated(JNIEnv* env, jclass type) { return 2; }
