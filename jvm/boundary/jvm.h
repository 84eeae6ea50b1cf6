// What the boundary knows about the JVM that it runs in.
#pragma once

#include <jni.h>
#include <jvmti.h>

#include <cstdint>
#include <string>

namespace cheri_jni::boundary {

// Written by on_agent_load and `prepare`, and constant from then on.
struct Jvm {
  JavaVM* machine;
  jvmtiEnv* jvmti;  // The boundary's own, so that its tags are its own: see JavaClass and Reach.
  jint jni_version;

  bool collector_pins;  // Holding an array in place delays no collection.
  bool checks_jni;      // -Xcheck:jni, which copies critical arrays and ends the JVM on what it dislikes.

  std::int64_t largest_local_capacity;  // That EnsureLocalCapacity accepts. No limit unless positive.

  jclass object;
  jclass class_class;
  jclass string;
  jclass throwable;
  jclass buffer;
  jclass executable;
  jclass field;
  jclass arrays[9];  // By element Type.
  jobject platform_loader;
  jobject system_loader;
};

extern Jvm jvm;

// Null on a thread that is not attached.
JNIEnv* current_environment();

// Gives a global reference to one of the JDK's classes, named as for Class.forName. Throws JavaThrew.
jclass find_jdk_class(JNIEnv* env, const char* name);

// For members that only some JDKs have: these give null, and no exception.
jfieldID find_optional_field(JNIEnv* env, jclass type, const char* name, const char* descriptor);
jmethodID find_optional_method(JNIEnv* env, jclass type, const char* name, const char* descriptor);

// Throws Fault. JVMTI fails only when memory runs out or the JVM is ending.
void check_jvmti(jvmtiError error);

// Copies and frees a string that JVMTI allocated.
std::string take_jvmti_string(char* allocated);

// Copies a string that Java made.
std::string to_modified_utf8(JNIEnv* env, jobject string);

}  // namespace cheri_jni::boundary
