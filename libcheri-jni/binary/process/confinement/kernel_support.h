// Whether this kernel can confine a process.
#pragma once

#include <cstdint>

namespace cheri_jni::confinement {

inline constexpr long kOldestLandlockAbi = 2;

// Gives the Landlock ABI to use, or throws SetupError with what is missing and how to mend it.
//
// For tests, CHERI_JNI_TEST_LANDLOCK_ABI makes the kernel seem older. It cannot switch confinement off: below the
// oldest usable ABI, this refuses.
std::uint32_t require_kernel_support();

}  // namespace cheri_jni::confinement
