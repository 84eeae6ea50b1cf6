// The JVM's view of the file that it shares with one instance: see abi/process_memory.h.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "libcheri-jni/abi/process_memory.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni::binary {

// The whole file is mapped for reading and writing, and sealed at its size, so no access within it can fault, whatever
// the sandbox does. It holds nothing of the JVM's but what is copied there. Thread-safe.
class SharedRegion {
 public:
  // Throws SetupError.
  explicit SharedRegion(const cheri_jni_layout& layout);
  SharedRegion(const SharedRegion&) = delete;
  SharedRegion& operator=(const SharedRegion&) = delete;
  ~SharedRegion();

  [[nodiscard]] const cheri_jni_layout& layout() const { return layout_; }
  [[nodiscard]] Descriptor take_file() { return std::move(file_); }  // Once, before the region is shared.
  [[nodiscard]] cheri_jni_shared& shared() const { return *reinterpret_cast<cheri_jni_shared*>(view_); }

  // The one place where a sandbox's address becomes the JVM's. Null unless the range lies within the heap.
  [[nodiscard]] std::byte* find(Word address, std::size_t size) const {
    const Word offset = address - layout_.heap;
    return offset < layout_.heap_size && size <= layout_.heap_size - offset ? heap_ + offset : nullptr;
  }

  // The sandbox's account of a range that is not empty: the states that all its pages have, and that any has. A lie
  // makes the JVM read or write the file where the sandbox does not look, which harms only the sandbox.
  struct States {
    std::uint8_t all = 0;
    std::uint8_t any = 0;
  };
  [[nodiscard]] States states(Word address, std::size_t size) const;

  // Gives whole pages of the heap back to the kernel. They read as zeros afterwards.
  static void discard(std::span<std::byte> pages);

  // Java may use these bytes of the heap for as long as the region lives.
  void mark_exported(std::span<const std::byte> bytes);

  // Once nothing else is used any more: lets go of all but what was exported.
  void shrink_to_exports();

 private:
  const cheri_jni_layout layout_;
  Descriptor file_;
  std::byte* view_ = nullptr;
  std::byte* heap_ = nullptr;
  std::size_t view_size_;
  std::vector<std::atomic<std::uint64_t>> exported_;  // One bit for each kExportGranule of the heap.
};

Fault broken_protocol(std::string_view how);

// Reads a value that the sandbox may be changing. The compiler cannot turn this into two reads.
template <typename T>
T read_once(const T& shared) {
  return __atomic_load_n(&shared, __ATOMIC_RELAXED);
}

// A store of the same value would still take the cache line from the other side.
template <typename T>
void store_if_different(T& shared, T value) {
  if (read_once(shared) != value) {
    __atomic_store_n(&shared, value, __ATOMIC_RELAXED);
  }
}

// As read_once, for bytes: later checks see the copy, and never the original again.
inline void copy_once(void* to, const void* shared, std::size_t size) {
  __builtin_memcpy(to, shared, size);
  asm volatile("" : : "r"(to) : "memory");
}

}  // namespace cheri_jni::binary
