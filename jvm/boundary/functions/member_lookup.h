// Finding a member by a name that a sandbox gave, which may be malformed. A failure is reported in HotSpot's words.
#pragma once

#include <string>

#include "jvm/boundary/call/call.h"

namespace cheri_jni::boundary {

// For where HotSpot initialises a class. One that is not the sandbox's to initialise waits for its first real use.
void initialize_if_allowed(Call& call, const JavaClass& type);
void initialize_if_allowed(Call& call, const Object& class_object);

// Finds a field or a method, by the form of `descriptor`, as GetMethodID and its relatives do. Throws JavaThrew if
// there is none.
Member& look_up(Call& call, const Object& class_object, const std::string& name, const std::string& descriptor,
                bool is_static);

[[noreturn]] void throw_missing_field(Call& call, const JavaClass& type, const std::string& name,
                                      const std::string& descriptor, bool is_static);
[[noreturn]] void throw_missing_method(Call& call, const JavaClass& type, const std::string& name,
                                       const std::string& descriptor, bool is_static);

// For RegisterNatives. `is_declared` says that there is such a method, but that it is not native.
[[noreturn]] void throw_missing_native(Call& call, const JavaClass& type, const std::string& name,
                                       const std::string& descriptor, bool is_declared);

}  // namespace cheri_jni::boundary
