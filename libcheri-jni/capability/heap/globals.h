// One instance's global variables.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "libcheri-jni/capability/image/image.h"
#include "libcheri-jni/capability/memory/memory.h"
#include "libcheri-jni/capability/memory/slots.h"

namespace cheri_jni::capability {

class Globals {
 public:
  // Fills in their slots.
  Globals(const Image& image, abi::Slot* table);

  [[nodiscard]] std::span<std::byte> data() const { return data_; }

  // Restores their initial values, unless someone else could still change them.
  bool reset();

  [[nodiscard]] bool contains(Word pointer) const { return index_of(pointer) < image_.file().globals.size(); }

  // For a pointer that it contains.
  [[nodiscard]] Object describe(Word pointer) const;
  [[nodiscard]] std::shared_ptr<void> pin(Word pointer) const;

 private:
  [[nodiscard]] std::uint32_t index_of(Word pointer) const {
    return image_.file().pointers.slot_of(pointer) - image_.file().pointers.first_global_slot;
  }

  const Image& image_;
  std::shared_ptr<Region> region_;
  std::span<std::byte> data_;
};

}  // namespace cheri_jni::capability
