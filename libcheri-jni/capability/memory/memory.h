// Zeroed host memory for sandboxes: tables, stacks, globals and heap blocks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "libcheri-jni/untrusted.h"

namespace cheri_jni::capability {

inline constexpr std::size_t kPageSize = 4096;

// Memory of this size or more is page-aligned, costs nothing until it is touched, and stays mapped for good. It is
// carved from a few huge reservations, so no sandbox can use up the kernel's mappings.
inline constexpr std::size_t kPagedSize = std::size_t{128} << 10;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

// Aligned to 16 bytes at least. Throws Fault if the machine has no more.
std::span<std::byte> acquire_memory(std::size_t size);

// How much to acquire for a table that could use `wanted` and needs `least`, which are powers of two. It is less than
// `wanted` only where address space is short.
std::size_t affordable_size(std::size_t wanted, std::size_t least);

// `memory` is exactly what was acquired, or empty.
void release_memory(std::span<std::byte> memory) noexcept;

// Takes over acquired memory, and releases it with the last copy.
std::shared_ptr<void> adopt_memory(std::span<std::byte> memory);

// Zeroes acquired memory, or any whole pages of it, and gives big runs of pages back to the kernel.
void wipe_memory(std::span<std::byte> memory) noexcept;

// For generations, so that stray pointers are unlikely to mean anything. No guarantee rests on its being secret.
std::uint32_t random_number();

// Acquired memory with one owner.
class Region {
 public:
  Region() = default;
  explicit Region(std::size_t size) : bytes_(acquire_memory(size)) {}
  Region(Region&& other) noexcept { std::swap(bytes_, other.bytes_); }
  Region& operator=(Region&& other) noexcept {
    Region taken(std::move(other));
    std::swap(bytes_, taken.bytes_);
    return *this;
  }
  ~Region() { release_memory(bytes_); }

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

}  // namespace cheri_jni::capability
