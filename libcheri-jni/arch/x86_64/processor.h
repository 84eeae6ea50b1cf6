// Single instructions that C++ has no name for, and facts about this processor.
#pragma once

#include <cstdint>

namespace cheri_jni::arch {

// The compiler must assume that all memory, that at `address` included, is read and written here.
inline void compiler_barrier(const void* address) { asm volatile("" : : "r"(address) : "memory"); }

// Reads a word that others may be writing, where neither the compiler nor a sanitizer sees it.
inline std::uint64_t peek(std::uintptr_t address) {
  std::uint64_t word = 0;
  asm volatile("movq (%1), %0" : "=r"(word) : "r"(address));
  return word;
}

// After vector code was stopped halfway. Dirty upper halves would slow the host's SSE code down.
inline void clear_vector_state() {
  if (__builtin_cpu_supports("avx")) {
    asm volatile("vzeroupper");
  }
}

// A level names a set of instructions, as for -march: this prefix, then a number from 1.
inline constexpr const char* kProcessorLevelPrefix = "x86-64-v";

inline std::uint32_t processor_level() {
  if (__builtin_cpu_supports("x86-64-v4")) {
    return 4;
  }
  if (__builtin_cpu_supports("x86-64-v3")) {
    return 3;
  }
  return __builtin_cpu_supports("x86-64-v2") ? 2 : 1;
}

}  // namespace cheri_jni::arch
