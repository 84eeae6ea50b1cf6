// Pages of the host's own.
#pragma once

#include <sys/mman.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::translator {

// All but the destructor throw ResourceShortage.
class Mapping {
 public:
  Mapping(std::size_t size, int protection, int sharing = MAP_PRIVATE)
      : Mapping(mmap(nullptr, size, protection, sharing | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0), size) {}
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { munmap(bytes_, size_); }

  // The same shared pages at another address.
  [[nodiscard]] Mapping second_view() const { return {mremap(bytes_, 0, size_, MREMAP_MAYMOVE), size_}; }

  void protect(std::size_t offset, std::size_t size, int protection) const {
    if (mprotect(bytes_ + offset, size, protection) != 0) {
      fail();
    }
  }

  // For memory that fills from its start. A small user still has small pages.
  void grow_in_huge_pages() const {
    constexpr std::size_t kSmallPart = 1 << 20;
    madvise(bytes_ + kSmallPart, size_ - kSmallPart, MADV_HUGEPAGE);
  }

  // Cheaper than a fault for each page. An old kernel refuses, and the pages then come as they are written.
  void populate(std::size_t offset, std::size_t size) const {
    constexpr int kPopulateForWriting = 23;
    madvise(bytes_ + offset, size, kPopulateForWriting);
  }

  // Gives the memory back, and leaves zeros.
  void discard() const {
    if (madvise(bytes_, size_, MADV_REMOVE) != 0) {
      madvise(bytes_, size_, MADV_DONTNEED);  // It is private.
    }
  }

  [[nodiscard]] std::uint8_t* bytes() const { return bytes_; }
  [[nodiscard]] std::uintptr_t address() const { return reinterpret_cast<std::uintptr_t>(bytes_); }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  Mapping(void* bytes, std::size_t size) : bytes_(static_cast<std::uint8_t*>(bytes)), size_(size) {
    if (bytes == MAP_FAILED) {
      fail();
    }
  }

  [[noreturn]] static void fail() {
    throw ResourceShortage(text("cannot map memory for translated code: ", error_text(errno)));
  }

  std::uint8_t* bytes_;
  std::size_t size_;
};

}  // namespace cheri_jni::translator
