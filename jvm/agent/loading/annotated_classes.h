// Finds @Sandbox methods as their classes load, in any class loader, and binds them before they can be called.
#pragma once

#include <jni.h>

#include <string_view>

namespace cheri_jni::agent {

// A class is about to be defined. `name` is null if its loader did not give one.
void note_class_file(JNIEnv* env, jobject loader, const char* name, std::string_view class_file);

// A class has been prepared.
void bind_annotated_methods(JNIEnv* env, jclass prepared);

// The stub of an annotated method, or null. No library may bind such a method to its own, unconfined, function.
void* annotated_stub(JNIEnv* env, jmethodID method);

}  // namespace cheri_jni::agent
