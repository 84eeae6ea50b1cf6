// The JDK's ways to reach raw memory, and the agent's calls into the Java code that checks them, which is in java/.
#pragma once

#include <jni.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "jvm/jdk/jni_support.h"

namespace cheri_jni::jdk {

// What a class's names, descriptors and strings show.
struct RawAccess {
  bool is_possible = false;       // It names one of the ways.
  bool uses_addresses = false;    // And does more than to reach the fields of objects.
  bool is_indirect = false;       // It could run a method or a handle that another class has looked up.
  bool looks_up_symbols = false;  // In a library of its choice, with the foreign-function API.
};
RawAccess raw_access_in(std::span<const std::string_view> texts);

// Whether the class only passes on its caller's request for memory, as reflection and ByteBuffer.allocateDirect do.
bool relays_allocations(std::string_view class_name);

// The rest run Java code, and throw JavaThrew.

// As Bounds.java describes. Calls must not overlap.
struct HalfBounds {
  std::uintptr_t begin;
  std::uintptr_t end;
  const void* heap;
  std::uintptr_t shared_begin;
  std::uintptr_t shared_end;
};
void set_half_bounds(JNIEnv* env, int half, const HalfBounds& bounds);

// Loads the Java code, so that `set_half_bounds` then takes no lock of Java's.
void prepare_raw_checks(JNIEnv* env);

// A local reference to a class in java/, and one of its static methods.
jclass check_class(JNIEnv* env, const char* name);
jmethodID check_method(JNIEnv* env, jclass type, const char* name, const char* descriptor);

jbyteArray new_bytes(JNIEnv* env, std::string_view bytes);

// Gives what that method of Rewriter.java does, which is empty if the class needs no change.
std::string rewrite_with(JNIEnv* env, const char* method, std::string_view class_file, int number);

inline constexpr int kNoHalf = -1;  // As in Site.java.
inline std::string add_raw_checks(JNIEnv* env, std::string_view class_file, int half) {
  return rewrite_with(env, "rewrite", class_file, half);
}

// As Keepers.java describes.
LocalReference keeper_of_view(JNIEnv* env, jobject view, bool was_view);

// Whether Agent.hasTrait holds for a class of a ProtectionDomain's jar or folder. Nothing if it cannot tell.
std::optional<bool> source_has_trait(JNIEnv* env, jobject domain, unsigned trait);

// Whether `loader` takes this class from `ancestor`, and has no copy of its own.
bool inherits_class(JNIEnv* env, jobject loader, jobject ancestor, const std::string& name);

}  // namespace cheri_jni::jdk
