// The processor as a guest sees it.
#pragma once

#include <array>
#include <cstdint>

namespace cheri_jni::translator {

// The parts of XsaveImage.
constexpr std::uint64_t kX87Part = 1;
constexpr std::uint64_t kSsePart = 2;
constexpr std::uint64_t kAvxPart = 4;
constexpr std::uint64_t kAllParts = 7;

// Throws SetupError if the host lacks what the gates and translated code use.
void check_processor();

// Whether the kernel lets a thread write the base of gs. Linux before 5.9 does not, and gVisor keeps gs for itself.
bool can_use_gs();

// eax, ebx, ecx and edx, without any feature that the verifier refuses.
std::array<std::uint32_t, 4> guest_cpuid(std::uint32_t leaf, std::uint32_t subleaf);

}  // namespace cheri_jni::translator
