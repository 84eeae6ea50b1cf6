// The JDK's own classes, and what JNI cannot do with a class unless it also initialises it. This takes private members
// of java.lang.Class, since the public ones ask a SecurityManager.
#pragma once

#include <jni.h>

#include <string>

#include "jvm/jdk/jni_support.h"

namespace cheri_jni::jdk {

inline constexpr const char* kFileChannelClass = "sun.nio.ch.FileChannelImpl";

struct Classes {
  jclass object;
  jclass class_class;
  jclass string;
  jclass throwable;
  jclass buffer;
  jclass executable;
  jclass field;
  jclass arrays[9];  // By element type, in the order of JNI's function table.
  jobject platform_loader;
  jobject system_loader;
};
inline Classes classes;

// Fills in `classes`, before anything here but `find_class` is used. Throws SetupError or JavaThrew.
void prepare_classes(JNIEnv* env);

// These run no Java code.
LocalReference loader_of(JNIEnv* env, jclass type);
jint status_of(jclass type);

// The rest may, and throw JavaThrew. Names are as Class.forName takes them.
jclass find_class(JNIEnv* env, const char* name);  // Gives a global reference to one of the JDK's.
LocalReference load_class(JNIEnv* env, jobject loader, const std::string& name);
void initialize_class(JNIEnv* env, jobject loader, const std::string& name);
void link_class(JNIEnv* env, jclass type);

// For a class that the program has not asked for. Gives none if loading it could change what the program gets later.
LocalReference load_class_early(JNIEnv* env, jobject loader, const std::string& name);

// The URL of the class's jar or folder, or nothing if its loader does not say.
std::string code_location(JNIEnv* env, jclass type);
std::string domain_location(JNIEnv* env, jobject domain);  // The same, from a ProtectionDomain or null.
LocalReference domain_of(JNIEnv* env, jclass type);

}  // namespace cheri_jni::jdk
