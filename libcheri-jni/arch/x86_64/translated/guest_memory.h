// How the host reaches a guest's memory on its behalf.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "libcheri-jni/arch/x86_64/translated/gates.h"

namespace cheri_jni::translator {

// Addresses are masked as translated code masks them. No size may be above kGuardSize.
struct GuestMemory {
  static constexpr std::uint64_t kPage = 4096;

  std::uint64_t base;
  std::uint64_t mask;

  [[nodiscard]] bool read(std::uint64_t address, void* to, std::size_t size) const {
    return cheri_jni_translated_copy(to, pointer_to(address), size);
  }
  [[nodiscard]] bool write(std::uint64_t address, const void* from, std::size_t size) const {
    return cheri_jni_translated_copy(pointer_to(address), from, size);
  }

  // As much as can be read, into at most a page.
  [[nodiscard]] std::span<const std::uint8_t> read_some(std::uint64_t address, std::span<std::uint8_t> to) const {
    const std::size_t first = std::min<std::size_t>(to.size(), kPage - address % kPage);
    if (!read(address, to.data(), first)) {
      return {};
    }
    return first == to.size() || read(address + first, &to[first], to.size() - first) ? to : to.first(first);
  }

 private:
  [[nodiscard]] void* pointer_to(std::uint64_t address) const {
    return reinterpret_cast<void*>(base + (address & mask));
  }
};

}  // namespace cheri_jni::translator
