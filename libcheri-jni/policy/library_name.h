// Naming the sandbox of a library that libs= matched. Loaders unpack libraries under names that differ in every run.
#pragma once

#include <string>

namespace cheri_jni::policy {

// The file name with "*" for each UUID and long run of digits: the same in every run, and different for another
// library.
std::string without_random_parts(const std::string& file_name);

// The words before the version, platform or random part: "libzstd-jni-1.5.7-6123456.so" gives "zstd-jni".
std::string short_library_name(const std::string& file_name);

}  // namespace cheri_jni::policy
