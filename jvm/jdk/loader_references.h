// What the JDK keeps of a class loader, in places that outlive it.
#pragma once

#include <jni.h>

#include <functional>

#include "jvm/jdk/jni_support.h"

namespace cheri_jni::jdk {

// Runs no Java code. Null for the boot loader.
LocalReference parent_of(JNIEnv* env, jobject loader);

// Drops the thread-local values, JDBC drivers and shutdown hooks that belong to the loaders which `is_ending` picks.
// Throws JavaThrew.
void release_loaders(JNIEnv* env, const std::function<bool(jobject loader)>& is_ending);

// The JDK lets only one class loader at a time have a library's file, and keeps their names in a set. This puts what
// `wrap` makes of that set in its place. Throws JavaThrew.
void wrap_loaded_library_names(JNIEnv* env, const std::function<jobject(jobject names)>& wrap);

}  // namespace cheri_jni::jdk
