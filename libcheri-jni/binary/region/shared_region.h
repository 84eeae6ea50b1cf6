// The JVM's view of the file that it shares with one instance: see abi/process_memory.h.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "libcheri-jni/abi/process_memory.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/shared.h"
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

  // A part of what comes before the heap.
  template <typename Member>
  [[nodiscard]] Shared<Member> header(Member cheri_jni_shared::* name) const {
    return Shared(*reinterpret_cast<cheri_jni_shared*>(view_)).member(name);
  }

  // The one place where a sandbox's address becomes the JVM's. Gives nothing unless the range lies within the heap.
  [[nodiscard]] std::optional<SharedBytes> find(GuestPointer address, std::size_t size) const {
    const Word offset = address.unchecked() - layout_.heap;
    if (offset >= layout_.heap_size || size > layout_.heap_size - offset) {
      return std::nullopt;
    }
    return SharedBytes(heap_ + offset, size);
  }

  // The sandbox's account of a range that is not empty: the states that all its pages have, and that any has. A lie
  // makes the JVM read or write the file where the sandbox does not look, which harms only the sandbox.
  struct States {
    std::uint8_t all = 0;
    std::uint8_t any = 0;
  };
  [[nodiscard]] States states(GuestPointer address, std::size_t size) const;

  // Gives whole pages of the heap back to the kernel. They read as zeros afterwards.
  static void discard(SharedBytes pages);

  // Java may use these bytes of the heap for as long as the region lives.
  void mark_exported(SharedBytes bytes);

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

// For something that the guest's own runtime would never have said.
Fault broken_protocol(std::string_view how);

}  // namespace cheri_jni::binary
