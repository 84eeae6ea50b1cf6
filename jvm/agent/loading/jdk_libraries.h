// jdk=: takes over the functions of the JDK's own libraries as the JDK looks them up. See docs/jdk-libraries.md.
#pragma once

#include <jni.h>

#include "jvm/jdk/library_loading.h"

namespace cheri_jni::agent {

// The JDK is loading one of its libraries for itself. Gives the handle. Throws SetupError or JavaThrew.
void* load_jdk_library(JNIEnv* env, const char* path, jboolean may_throw, const jdk::LibraryFunctions& jvm_functions);

// For any handle but a SandboxedLibrary's. Gives a stub in place of a function that jdk= confines.
void* find_entry_in_jvm(void* handle, const char* symbol, const jdk::LibraryFunctions& jvm_functions) noexcept;

}  // namespace cheri_jni::agent
