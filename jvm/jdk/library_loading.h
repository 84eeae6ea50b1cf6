// How the JDK loads native libraries.
#pragma once

#include <jni.h>

#include <string>

namespace cheri_jni::jdk {

// The JVM's functions through which libjava loads every library, for JNI and for the foreign-function API.
struct LibraryFunctions {
  void* (*load)(const char* path, jboolean may_throw);
  void* (*find_entry)(void* handle, const char* symbol);
  void (*unload)(void* handle);
};

// From Agent_OnLoad. Makes libjava call `replacements`, and gives the originals. Throws SetupError.
LibraryFunctions replace_library_functions(const LibraryFunctions& replacements);

// Whether the file is where the JDK keeps its own libraries.
bool is_in_jdk_directory(const std::string& path);

// The rest are for a thread that is in LibraryFunctions::load.

// Whether the JDK is loading one of its own libraries, for itself.
bool is_loading_for_itself(JNIEnv* env, const std::string& path);

bool is_foreign_function_load(JNIEnv* env);

// The class whose loader will own the library, or null if the JDK does not say. For the foreign-function API, it is
// the requester.
jclass library_owner(JNIEnv* env);

// The class that called System.load: the nearest one that is not the boot loader's, or null.
jclass library_requester(JNIEnv* env);

}  // namespace cheri_jni::jdk
