#include "libcheri-jni/support/changes.h"

#include <emmintrin.h>

#include <algorithm>
#include <cstring>

namespace cheri_jni {
namespace {

constexpr std::size_t kLane = sizeof(__m128i);
constexpr std::size_t kBlock = 2048;

// Each byte is read once here, so `agreed` and `to` get the same value even if `from` is changing.
void carry_block(const std::byte* from, std::byte* agreed, std::byte* to, std::size_t size) {
  std::size_t at = 0;
  for (; at + kLane <= size; at += kLane) {
    const __m128i now = *reinterpret_cast<const volatile __m128i_u*>(from + at);
    auto* before = reinterpret_cast<__m128i_u*>(agreed + at);
    unsigned changed = 0xFFFFU ^ static_cast<unsigned>(_mm_movemask_epi8(_mm_cmpeq_epi8(now, *before)));
    *before = now;
    if (changed == 0xFFFF) {
      *reinterpret_cast<__m128i_u*>(to + at) = now;
      continue;
    }
    for (; changed != 0; changed &= changed - 1) {
      const std::size_t index = at + static_cast<std::size_t>(__builtin_ctz(changed));
      to[index] = agreed[index];
    }
  }
  for (; at < size; ++at) {
    const std::byte now = *static_cast<const volatile std::byte*>(from + at);
    if (now != agreed[at]) {
      to[at] = agreed[at] = now;
    }
  }
}

}  // namespace

void carry_changes(const std::byte* from, std::byte* agreed, std::byte* to, std::size_t size) {
  for (std::size_t at = 0; at < size; at += kBlock) {
    const std::size_t count = std::min(kBlock, size - at);
    if (std::memcmp(from + at, agreed + at, count) != 0) {
      carry_block(from + at, agreed + at, to + at, count);
    }
  }
}

}  // namespace cheri_jni
