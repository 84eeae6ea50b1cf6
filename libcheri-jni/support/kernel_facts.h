// Reading the small text files in which procfs and control groups report facts.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cheri_jni {

// Empty if it cannot be read. `path` may be relative to the open `directory`.
std::string read_facts(int directory, const std::string& path);

// The number that follows `label` and any white space, or nothing if there is none.
std::optional<unsigned long> number_after(std::string_view label, std::string_view facts, int base);

}  // namespace cheri_jni
