#include "libcheri-jni/support/changes.h"

#include <algorithm>
#include <cstring>

#include "libcheri-jni/arch/byte_vector.h"

namespace cheri_jni {
namespace {

using arch::ByteVector;

constexpr std::size_t kBlock = 2048;

// Each byte is read once here, so `agreed` and `to` get the same value even if `from` is changing.
void carry_block(const std::byte* from, std::byte* agreed, std::byte* to, std::size_t size) {
  std::size_t at = arch::has_masked_stores() ? arch::store_differing_bytes(from, agreed, to, size) : 0;
  for (; at + sizeof(ByteVector) <= size; at += sizeof(ByteVector)) {
    const ByteVector now = *reinterpret_cast<const volatile ByteVector*>(from + at);
    auto* before = reinterpret_cast<ByteVector*>(agreed + at);
    unsigned changed = arch::differing_bytes(now, *before);
    *before = now;
    if (changed == arch::kAllBytes) {
      *reinterpret_cast<ByteVector*>(to + at) = now;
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
