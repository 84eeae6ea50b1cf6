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

// What a sandbox's loader is to call the file at `path`. One that is only in memory is reached through the JVM's
// descriptors, which no sandbox may name, so it goes by the kernel's name for it.
std::string path_in_sandbox(const std::string& path);

// Those that the loader's cache lists libraries in, and its own defaults.
const std::vector<std::string>& system_library_directories();

// Whether the file is directly in one of those.
bool is_system_library(const std::string& path);

}  // namespace cheri_jni::binary
