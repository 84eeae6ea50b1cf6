// Touching a mapped file that has been truncated raises SIGBUS, and must not end the JVM.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

namespace cheri_jni {

// Runs `access`, and says whether it finished: SIGBUS at an address in `range` abandons it. So it must hold nothing
// that needs a destructor.
[[nodiscard]] bool survives_bus_error(std::span<const std::byte> range, const std::function<void()>& access);

}  // namespace cheri_jni
