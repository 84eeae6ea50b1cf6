// The names under which a library exports a native method's function.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cheri_jni::agent {

struct JniNames {
  std::string plain;
  std::string overloaded;  // With the parameter types. Looked for second.
};

// The arguments are in modified UTF-8, as the JVM gives them.
JniNames jni_names(std::string_view class_name, std::string_view method, std::string_view descriptor);

// The class that such a name is for, as "p/q/A". Nothing for any other symbol, or for a name beyond ASCII.
std::optional<std::string> class_of_jni_name(std::string_view symbol);

}  // namespace cheri_jni::agent
