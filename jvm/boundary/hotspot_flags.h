// HotSpot's -XX flags, read through the tables that it exports for debuggers. The management API would tell the same,
// but it is an optional module and doubles the time that a JVM takes to start.
#pragma once

#include <jni.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace cheri_jni::boundary {

// These give nothing if this JVM has no such tables, or no such flag. `name` is a `bool` flag's, and an `intx` one's.
std::optional<bool> read_hotspot_flag(JavaVM* machine, std::string_view name);
std::optional<std::intptr_t> read_hotspot_number(JavaVM* machine, std::string_view name);

}  // namespace cheri_jni::boundary
