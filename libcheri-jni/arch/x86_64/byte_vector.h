// Compares many bytes at once.
#pragma once

#include <immintrin.h>

#include <cstddef>

namespace cheri_jni::arch {

// It may lie at any address, and over memory of any type.
using ByteVector [[gnu::may_alias]] = __m128i_u;

constexpr unsigned kAllBytes = 0xFFFF;

// Has a bit for each byte that differs, the lowest for the first.
inline unsigned differing_bytes(ByteVector left, ByteVector right) {
  return kAllBytes ^ static_cast<unsigned>(_mm_movemask_epi8(_mm_cmpeq_epi8(left, right)));
}

// Whether the processor can store chosen bytes of a vector, and leave the others untouched.
inline bool has_masked_stores() { return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"); }

// Only if it can. Stores each byte of `from` that differs from `agreed` in both `agreed` and `to`, and reads it once.
// Does whole vectors, and gives how many bytes that is.
[[gnu::target("avx512bw,avx512vl")]] inline std::size_t store_differing_bytes(const std::byte* from, std::byte* agreed,
                                                                              std::byte* to, std::size_t size) {
  using WideVector [[gnu::may_alias]] = __m256i_u;
  std::size_t at = 0;
  for (; at + sizeof(WideVector) <= size; at += sizeof(WideVector)) {
    const WideVector now = *reinterpret_cast<const volatile WideVector*>(from + at);
    auto* before = reinterpret_cast<WideVector*>(agreed + at);
    if (const __mmask32 changed = _mm256_cmpneq_epi8_mask(now, *before); changed != 0) {
      _mm256_mask_storeu_epi8(to + at, changed, now);
      *before = now;
    }
  }
  return at;
}

}  // namespace cheri_jni::arch
