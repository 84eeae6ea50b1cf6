// The foreign-function API of JDK 22 and later, and the agent's calls into the Java code that sandboxes it, which is in
// java/. See docs/foreign-functions.md.
#pragma once

#include <jni.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "jvm/jdk/jni_support.h"

namespace cheri_jni::jdk {

// These five run no Java code.

bool has_foreign_api();

// Whether a class file may use the API. Always false before JDK 22.
bool mentions_foreign_api(std::string_view class_file);

// Whether it reaches raw memory only through segments that say whose they are, which are checked in any class.
bool has_only_known_segments(std::string_view class_file);

// Whether it is one of the JDK's classes that Linking.java must be called from.
bool needs_linker_hooks(std::string_view class_name);

// For a thread that is in LibraryFunctions::find_entry. The method that asked the API for the symbol, or null if the
// look-up is not the API's.
jmethodID foreign_lookup_caller(JNIEnv* env);

// The rest throw JavaThrew.

// Gives the class file with those calls added, or nothing if it has them.
std::string add_linker_hooks(JNIEnv* env, std::string_view class_name, std::string_view class_file);

// Whether all are in place. Until they are, the JDK would call a sandbox's address itself.
bool has_linker_hooks(JNIEnv* env);

LocalReference new_foreign_sandbox(JNIEnv* env, int half, bool is_capability);

// These take such an object, and are as Regions.attach, Linking.find and Linking.expect.
void attach_foreign_sandbox(JNIEnv* env, jobject sandbox, int half);
std::uint64_t find_foreign_symbol(JNIEnv* env, jobject sandbox, std::string_view name);
void expect_foreign_symbol(JNIEnv* env, jobject sandbox, std::string_view name, std::uint64_t pointer);

// As Upcalls.run. Gives false too if Java throws, and leaves that pending.
bool run_upcall(JNIEnv* env, jobject sandbox, jint number, std::span<jlong> frame);

}  // namespace cheri_jni::jdk
