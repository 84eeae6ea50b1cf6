// What a class file says about its part in a Java half.
#pragma once

#include <string_view>

#include "jvm/agent/annotations/class_file.h"

namespace cheri_jni::agent {

enum ClassTrait : unsigned {
  kDeclaresNatives = 1,  // For a library, so not with @Sandbox.
  kHasRawAccess = 2,
  kUsesAddresses = 4,
  kHasReflection = 8,
  kLooksUpSymbols = 16,
  kMakesHalf = kDeclaresNatives | kLooksUpSymbols,
};

unsigned traits_of(const ClassOutline& outline, std::string_view class_file);

// For a scan of a jar. A malformed class has none, and the natives of one that a profile claims are not its jar's.
unsigned traits_for_its_jar(std::string_view class_file);

}  // namespace cheri_jni::agent
