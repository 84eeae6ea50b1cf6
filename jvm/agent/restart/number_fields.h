// Finds the fields in which Java keeps a number that names something in a library, such as an index into one of its
// tables. See "Numbers" in docs/restart.md.
#pragma once

#include <jni.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "jvm/jdk/jni_support.h"

namespace cheri_jni::agent {

struct NumberField {
  static constexpr int kThroughReceiver = -1;  // In place of a parameter: C reads the field itself.

  [[nodiscard]] jlong get(JNIEnv* env, jobject holder) const;  // A static field's holder is its class.
  void set(JNIEnv* env, jobject holder, jlong value) const;    // For an int or a long.

  GlobalReference type;  // Weak.
  jfieldID id;
  std::string name;
  char letter;  // Its descriptor.
  bool is_static;
  bool zero_is_none = false;
  bool is_opaque = false;          // Java would not notice if it held another positive number.
  bool stays_with_holder = false;  // All its consumers are instance methods of its own class, or of a related one.
  std::set<jmethodID> producers;
  std::multimap<jmethodID, int> consumers;  // With the parameter that takes it.
};

// `types` declare the native methods that have been called, and `producers` are those that gave numbers.
std::vector<NumberField> find_number_fields(JNIEnv* env, const std::vector<jclass>& types,
                                            const std::set<jmethodID>& producers);

}  // namespace cheri_jni::agent
