// Keeping a copy equal to memory that other threads write too.
#pragma once

#include <cstddef>

namespace cheri_jni {

// Stores each byte of `from` that differs from `agreed` in both `agreed` and `to`, and touches no other byte of `to`.
// Other threads may be writing `from` and `to`. A change that this misses is found the next time.
void carry_changes(const std::byte* from, std::byte* agreed, std::byte* to, std::size_t size);

}  // namespace cheri_jni
