#include "jvm/agent/half/class_traits.h"

#include "jvm/jdk/raw_access.h"
#include "libcheri-jni/policy/profile.h"
#include "libcheri-jni/support/setup_error.h"

namespace cheri_jni::agent {

unsigned traits_of(const ClassOutline& outline, std::string_view class_file) {
  const jdk::RawAccess access = jdk::raw_access_in(outline.texts);
  return (outline.has_native_methods && !mentions_annotation(class_file) ? kDeclaresNatives : 0U) |
         (access.is_possible ? kHasRawAccess : 0U) | (access.uses_addresses ? kUsesAddresses : 0U) |
         (access.is_indirect ? kHasReflection : 0U) | (access.looks_up_symbols ? kLooksUpSymbols : 0U);
}

unsigned traits_for_its_jar(std::string_view class_file) {
  try {
    const ClassOutline outline = read_outline(class_file);
    const unsigned traits = traits_of(outline, class_file);
    return (traits & kMakesHalf) != 0 && profile_of_class(outline.name) ? traits & ~kMakesHalf : traits;
  } catch (const SetupError&) {
    return 0;
  }
}

}  // namespace cheri_jni::agent
