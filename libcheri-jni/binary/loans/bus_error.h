// Touching a mapped file that may have been truncated.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

namespace cheri_jni::binary {

// Runs `access`, and says whether it finished: SIGBUS at an address in `range` abandons it. So it must hold nothing
// that needs a destructor. Every other SIGBUS goes to the handler that was there before, which is the JVM's.
[[nodiscard]] bool survives_bus_error(std::span<const std::byte> range, const std::function<void()>& access);

}  // namespace cheri_jni::binary
