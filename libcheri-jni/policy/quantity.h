// Durations, sizes and counts as people write them. Each throws SetupError with the form that it expected.
#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

namespace cheri_jni::policy {

std::chrono::nanoseconds parse_duration(std::string_view written);  // "30s", "1.5m", or "0" for none
std::uint64_t parse_size(std::string_view written);                 // "512M", "1.5 GiB", or bytes
std::uint64_t parse_count(std::string_view written);

}  // namespace cheri_jni::policy
