// The members of the JDK that a sandbox may use by default.
#pragma once

#include <cstdint>

#include "jvm/boundary/classes/java_class.h"

namespace cheri_jni::boundary {

enum class Listing : std::uint8_t {
  kNotListed,
  kOnHandedObjects,  // What it does is up to the receiver, so the receiver must be one that Java chose.
  kPrivateField,     // It may be read.
  kPropertyGetter,   // System.getProperty, which is as harmless as its key.
  kHarmless,
};

// For a member that a class of the JDK declares. The second form needs no JVM.
Listing find_in_allow_list(const Declaration& member);
Listing find_in_allow_list(const Declaration& member, std::string_view class_name, bool is_public_throwable);

// Buffer's position and limit, which may also be written.
bool is_buffer_index(const Declaration& field);

bool is_harmless_property(std::string_view key);

}  // namespace cheri_jni::boundary
