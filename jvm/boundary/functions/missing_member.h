// NoSuchMethodError and NoSuchFieldError, in HotSpot's words. The names are a sandbox's, and may be malformed.
#pragma once

#include <string>

#include "jvm/boundary/call/call.h"

namespace cheri_jni::boundary {

[[noreturn]] void throw_missing_field(Call& call, const JavaClass& type, const std::string& name,
                                      const std::string& descriptor, bool is_static);
[[noreturn]] void throw_missing_method(Call& call, const JavaClass& type, const std::string& name,
                                       const std::string& descriptor, bool is_static);

// For RegisterNatives. `is_declared` says that there is such a method, but that it is not native.
[[noreturn]] void throw_missing_native(Call& call, const JavaClass& type, const std::string& name,
                                       const std::string& descriptor, bool is_declared);

}  // namespace cheri_jni::boundary
