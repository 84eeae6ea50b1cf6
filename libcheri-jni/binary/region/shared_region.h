// The host's view of the file that it shares with one instance: see abi/process_memory.h.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "libcheri-jni/abi/process_memory.h"
#include "libcheri-jni/binary/region/address_allocator.h"
#include "libcheri-jni/binary/region/java_view.h"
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
  explicit SharedRegion(Placement placement);
  SharedRegion(const SharedRegion&) = delete;
  SharedRegion& operator=(const SharedRegion&) = delete;
  ~SharedRegion();

  [[nodiscard]] const cheri_jni_layout& layout() const { return layout_; }
  [[nodiscard]] Range heap() const { return {layout_.heap, layout_.heap + layout_.heap_size}; }
  [[nodiscard]] const std::shared_ptr<LastingRegion>& lasting() const { return lasting_; }
  [[nodiscard]] JavaView& java_view() { return *java_view_; }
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

  // The shadow copy of these addresses, which the host has chosen among the loans of direct buffers.
  [[nodiscard]] SharedBytes shadow_copy(Range loan) const {
    return SharedBytes(heap_ + layout_.heap_size, CHERI_JNI_LOANS_SIZE)
        .subspan(cheri_jni_loan_offset(layout_.origin, loan.begin), loan.size());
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

  // Gives a range of the heap in Java's view, which may use it for as long as the region lives. Gives nothing if the
  // range is not in the heap, or the instance is dead.
  std::optional<SharedBytes> export_to_java(GuestPointer address, std::size_t size);

  // Once nothing else is used any more: lets go of all but what was exported.
  void shrink_to_exports();

 private:
  const cheri_jni_layout layout_;
  const std::shared_ptr<LastingRegion> lasting_;
  Descriptor file_;
  std::byte* view_ = nullptr;
  std::byte* heap_ = nullptr;
  std::size_t view_size_;
  std::vector<std::atomic<std::uint64_t>> exported_;  // One bit for each kExportGranule of the heap.
  std::atomic<Word> kept_for_java_ = 0;               // Java's view keeps at least so many bytes.
  std::unique_ptr<JavaView> java_view_;
};

// For something that the guest's own runtime would never have said.
Fault broken_protocol(std::string_view how);

}  // namespace cheri_jni::binary
