// Decides which Java half each class belongs to.
//
// A class is in the half that a profile or the policy names for its package. Otherwise it is in that of its jar or
// folder, if that declares native methods or looks up symbols, or in that of the class that generated it.
#pragma once

#include <jni.h>

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "jvm/agent/half/java_half.h"

namespace cheri_jni::agent {

// The classes that have one reason to be in one half. Thread-safe.
struct ClassGroup {
  [[nodiscard]] bool is_half() const;  // For certain.

  // The same, after reading its whole jar if need be. One that cannot be read becomes `is_unreadable`.
  bool proves_to_be_half(JNIEnv* env);

  // Whether one of its classes opens libraries for the foreign-function API. This too may read its whole jar.
  bool looks_up_symbols(JNIEnv* env);

  std::string key;  // A half's name, or the URL of a jar or folder.
  bool is_named = false;
  std::string first_package;
  std::shared_ptr<JavaHalf> half;
  GlobalReference domain;  // Weak.

  std::atomic<unsigned> traits = 0;  // Of the classes that have loaded, and natives that a scan has found.
  std::atomic<bool> is_scanned = false;
  std::atomic<bool> is_unreadable = false;
  std::atomic<bool> is_scanned_for_lookups = false;
  std::atomic<bool> is_scanned_for_addresses = false;
  std::atomic<bool> may_use_addresses = false;  // In a class that need not have loaded.
};

// A class that may not be defined yet.
struct ClassOrigin {
  std::string name;
  jobject loader;
  jobject domain;  // Its ProtectionDomain.
};

// The half that a profile or the policy puts a class in, if any.
std::optional<std::string> half_named_for(JNIEnv* env, const ClassOrigin& origin);

// The rest may run Java code, and throw JavaThrew or Fault.

// Null if the class is one of the JDK's, or if it has none and `may_create` is false.
std::shared_ptr<ClassGroup> group_of(JNIEnv* env, const ClassOrigin& origin, bool may_create);
std::shared_ptr<ClassGroup> group_of(JNIEnv* env, jclass type, bool may_create);

// The group of the packages that the policy lists for a sandbox.
std::shared_ptr<ClassGroup> named_group(JNIEnv* env, const std::string& name, jobject loader);

// For a class that comes from no jar or folder: the group of the half that is defining it, if any. That is then its
// own.
std::shared_ptr<ClassGroup> group_of_generator(JNIEnv* env, const ClassOrigin& origin);

// Lets go of the halves whose class loaders have been collected.
void forget_unloaded_halves(JNIEnv* env);

// If there are no addresses, one that is not needed has only loans. For one that is, this collects garbage, and may
// then throw SetupError.
JavaHalf::Region new_region(JNIEnv* env, bool is_needed);

// What the policy would call the class's package.
std::string package_of(std::string_view class_name);

}  // namespace cheri_jni::agent
