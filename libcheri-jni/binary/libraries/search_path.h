// Where the dynamic loader looks for libraries.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cheri_jni::binary {

// As "libx.so" or "libx.so.1", and not "libx.so.lock".
bool has_library_name(std::string_view path);

// The first 64 entries of a list with colons, without the relative ones. $ORIGIN stands for `origin`.
std::vector<std::string> split_search_path(std::string_view list, std::string_view origin);

// Those that the loader's cache lists libraries in, and its own defaults.
const std::vector<std::string>& system_library_directories();

// Whether the file is directly in one of those.
bool is_system_library(const std::string& path);

}  // namespace cheri_jni::binary
