// Paths as policies write them. Only `real_path` and `working_directory` look at the file system.
#pragma once

#include <string>
#include <string_view>

namespace cheri_jni::policy {

// `base` is absolute and has no links. "~" is the home directory. Throws SetupError.
std::string absolute_path(std::string_view written, const std::string& base);

// The reverse: relative to `base` if it is under it.
std::string written_path(const std::string& absolute, const std::string& base);

// The parent of the root is the root.
std::string parent_path(const std::string& absolute);

// Whether `path` is `directory` or lies under it.
bool is_under(std::string_view path, std::string_view directory);

// With links followed, as far as the path exists.
std::string real_path(const std::string& absolute);

// Throws SetupError.
std::string working_directory();

}  // namespace cheri_jni::policy
