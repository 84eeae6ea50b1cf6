// Memory that a sandbox can still write. It may change between two reads, so checking it in place proves nothing. These
// types give no reference into it: a value is copied out once, and the copy is checked.
#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <span>
#include <type_traits>

#include "libcheri-jni/untrusted.h"

namespace cheri_jni {

// A range of such bytes. Going beyond it is a bug of the host's, and aborts.
class SharedBytes {
 public:
  SharedBytes() = default;
  SharedBytes(std::byte* address, std::size_t size) : bytes_(address, size) {}
  SharedBytes(std::span<std::byte> bytes) : bytes_(bytes) {}  // NOLINT(google-explicit-constructor): it only adds care.

  [[nodiscard]] std::size_t size() const { return bytes_.size(); }
  [[nodiscard]] bool empty() const { return bytes_.empty(); }

  [[nodiscard]] SharedBytes subspan(std::size_t offset, std::size_t count) const {
    if (offset > size() || count > size() - offset) [[unlikely]] {
      std::abort();
    }
    return bytes_.subspan(offset, count);
  }
  [[nodiscard]] SharedBytes first(std::size_t count) const { return subspan(0, count); }

  // Fills `to` from the start of the range.
  void copy_to(std::span<std::byte> to) const {
    if (!to.empty()) {
      std::memcpy(to.data(), first(to.size()).bytes_.data(), to.size());
      // The compiler must now assume that the copy has changed, so it cannot read the original in its place.
      [[maybe_unused]] void* volatile escaped = to.data();
      std::atomic_signal_fence(std::memory_order_seq_cst);
    }
  }

  void copy_from(std::span<const std::byte> from) const {
    if (!from.empty()) {
      std::memcpy(first(from.size()).bytes_.data(), from.data(), from.size());
    }
  }

  // For code that is safe whatever the bytes are and however they change, such as a copy to a Java array.
  [[nodiscard]] std::span<std::byte> unchecked() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

// A structure, an array or an integer in such memory.
template <typename T>
class Shared {
 public:
  explicit Shared(T& place) : place_(&place) {}

  template <typename Member, std::same_as<T> Structure>
  [[nodiscard]] Shared<Member> member(Member Structure::* name) const {
    return Shared<Member>(place_->*name);
  }

  [[nodiscard]] auto operator[](std::size_t index) const
    requires std::is_array_v<T>
  {
    if (index >= std::extent_v<T>) [[unlikely]] {
      std::abort();
    }
    return Shared<std::remove_extent_t<T>>((*place_)[index]);
  }

  [[nodiscard]] auto load() const
    requires std::integral<T>
  {
    return GuestInteger<T>(static_cast<Word>(__atomic_load_n(place_, __ATOMIC_RELAXED)));
  }

  // Storing the value that is there already would take the cache line from the sandbox's core, so that is skipped.
  template <std::same_as<T> Value>
  void store(Value value) const {
    if (load() != value) {
      __atomic_store_n(place_, value, __ATOMIC_RELAXED);
    }
  }

  [[nodiscard]] SharedBytes bytes() const { return {reinterpret_cast<std::byte*>(place_), sizeof(T)}; }

  // For a protocol's own atomic operations.
  [[nodiscard]] T& unchecked() const { return *place_; }

 private:
  T* place_;
};

}  // namespace cheri_jni
