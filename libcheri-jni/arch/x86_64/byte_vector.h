// Compares many bytes at once.
#pragma once

#include <emmintrin.h>

namespace cheri_jni::arch {

// It may lie at any address, and over memory of any type.
using ByteVector [[gnu::may_alias]] = __m128i_u;

constexpr unsigned kAllBytes = 0xFFFF;

// Has a bit for each byte that differs, the lowest for the first.
inline unsigned differing_bytes(ByteVector left, ByteVector right) {
  return kAllBytes ^ static_cast<unsigned>(_mm_movemask_epi8(_mm_cmpeq_epi8(left, right)));
}

}  // namespace cheri_jni::arch
