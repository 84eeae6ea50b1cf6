// Paths and patterns that are legal, but were almost surely meant for a shell or written in another program's syntax.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cheri_jni::policy {

// The cause and the cure, or nothing. A name that exists is never a mistake, whatever it holds. Nor is one of
// the `deliberate` characters.
std::string_view path_mistake(const std::string& absolute, std::string_view deliberate = "");

// The same for a pattern of library names. What is after a backslash or within brackets is deliberate.
std::string_view pattern_mistake(std::string_view pattern);

// The patterns that are left when a mistaken one loses its quotes, spaces and separators.
std::vector<std::string> patterns_meant(std::string_view mistaken);

}  // namespace cheri_jni::policy
