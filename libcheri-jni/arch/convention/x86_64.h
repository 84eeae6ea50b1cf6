// Where the System V x86-64 convention passes arguments. A result comes back in rax or xmm0.
#pragma once

#include <cstddef>

namespace cheri_jni::arch {

inline constexpr std::size_t kIntegerRegisters = 6;  // rdi, rsi, rdx, rcx, r8, r9
inline constexpr std::size_t kFloatRegisters = 8;    // The low halves of xmm0 to xmm7.

}  // namespace cheri_jni::arch
