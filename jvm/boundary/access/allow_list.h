// The members of the JDK that a sandbox reaches by default.
#pragma once

#include <cstdint>

#include "jvm/boundary/classes/java_class.h"

namespace cheri_jni::boundary {

enum class Listing : std::uint8_t {
  kNotListed,
  kOnHandedObjects,  // What it does is up to the receiver, so the receiver must be one that Java chose.
  kHarmless,
};

// For a member that a class of the JDK declares.
Listing find_in_allow_list(const Declaration& member);

}  // namespace cheri_jni::boundary
