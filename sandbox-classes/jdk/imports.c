// What the JDK's libraries import from libjava and libjvm. The originals need a JVM in their own process.
#include <jni.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sandbox-classes/jdk/jpeg_rows.h"
#include "sandbox-classes/jdk/unused.h"

JNIEXPORT void JNU_ThrowByName(JNIEnv* env, const char* name, const char* message) {
  const jclass type = (*env)->FindClass(env, name);
  if (type != NULL) {
    (*env)->ThrowNew(env, type, message);
  }
}

#define THROWS(Name)                                                 \
  JNIEXPORT void JNU_Throw##Name(JNIEnv* env, const char* message) { \
    JNU_ThrowByName(env, "java/lang/" #Name, message);               \
  }

THROWS(ArrayIndexOutOfBoundsException)
THROWS(IllegalArgumentException)
THROWS(InternalError)
THROWS(NullPointerException)
THROWS(OutOfMemoryError)

JNIEXPORT void* JNU_GetEnv(JavaVM* machine, jint version) {
  void* env = environment_for_rows();
  if (env == NULL) {
    (*machine)->GetEnv(machine, &env, version);
  }
  return env;
}

// It is given only the libraries' own messages, in ASCII.
JNIEXPORT jstring JNU_NewStringPlatform(JNIEnv* env, const char* text) { return (*env)->NewStringUTF(env, text); }

JNIEXPORT jobject JNU_NewObjectByName(JNIEnv* env, const char* name, const char* descriptor, ...) {
  const jclass type = (*env)->FindClass(env, name);
  const jmethodID constructor = type == NULL ? NULL : (*env)->GetMethodID(env, type, "<init>", descriptor);
  va_list arguments;
  va_start(arguments, descriptor);
  const jobject made = constructor == NULL ? NULL : (*env)->NewObjectV(env, type, constructor, arguments);
  va_end(arguments);
  return made;
}

// It is used only to ask for a boolean.
JNIEXPORT jvalue JNU_CallStaticMethodByName(JNIEnv* env, jboolean* has_thrown, const char* class_name, const char* name,
                                            const char* descriptor, ...) {
  if (strcmp(descriptor, "()Z") != 0) {
    abort();
  }
  const jclass type = (*env)->FindClass(env, class_name);
  const jmethodID method = type == NULL ? NULL : (*env)->GetStaticMethodID(env, type, name, descriptor);
  const jvalue result = {.z = method != NULL && (*env)->CallStaticBooleanMethod(env, type, method)};
  if (has_thrown != NULL) {
    *has_thrown = (*env)->ExceptionCheck(env);
  }
  return result;
}

// Unlike snprintf, it gives -1 for text that does not fit.
JNIEXPORT int jio_snprintf(char* buffer, size_t size, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = vsnprintf(buffer, size, format, arguments);
  va_end(arguments);
  return length < 0 || (size_t)length >= size ? -1 : length;
}

JNIEXPORT jboolean JVM_IsStaticallyLinked(void) { return JNI_FALSE; }

// For the JVM's own reader of jars.
UNUSED(JVM_NativePath)
UNUSED(JVM_RawMonitorCreate)
UNUSED(JVM_RawMonitorDestroy)
UNUSED(JVM_RawMonitorEnter)
UNUSED(JVM_RawMonitorExit)
UNUSED(getErrorString)
UNUSED(getLastErrorString)
UNUSED(jio_fprintf)
