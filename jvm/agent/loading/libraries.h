// libs=: takes over System.load for matching libraries, so that they are never mapped into the JVM.
#pragma once

#include <jni.h>

namespace cheri_jni::agent {

// From Agent_OnLoad. Throws SetupError.
void intercept_library_loading();

// The JVM is about to bind `method` to `address`. If that stands for a sandboxed library's function, gives the stub to
// bind in its place; otherwise null.
void* library_stub(JNIEnv* env, jmethodID method, void* address);

}  // namespace cheri_jni::agent
