// The sizes that heap blocks come in: steps of 16 bytes up to 256, then eight steps to each doubling.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "libcheri-jni/abi/pointer.h"

namespace cheri_jni::capability {

constexpr std::uint8_t size_class_of(std::size_t size) {
  const std::size_t last_byte = size == 0 ? 0 : size - 1;
  const auto step_bits = static_cast<unsigned>(std::bit_width(last_byte | 0xFF)) - 4;
  return static_cast<std::uint8_t>(std::size_t{step_bits - 4} * 8 + (last_byte >> step_bits));
}

constexpr std::size_t capacity_of(std::uint8_t size_class) {
  const unsigned doublings = size_class < 16 ? 0 : size_class / 8U - 1;
  return std::size_t{size_class - doublings * 8 + 1} << (doublings + 4);
}

inline constexpr std::uint8_t kSizeClassCount = size_class_of(abi::kMaximumObjectSize) + 1;
inline constexpr std::uint8_t kNoBlock = kSizeClassCount;

}  // namespace cheri_jni::capability
