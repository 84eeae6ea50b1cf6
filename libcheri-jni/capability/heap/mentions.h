// What a scan finds: the handles and pointers that a sandbox's words might be.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "libcheri-jni/abi/pointer.h"
#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni::capability {

// Conservative: any aligned word may be a pointer. It only ever reads.
class Mentions {
 public:
  // It keeps track of the first `slot_count` slots of the instance's table.
  Mentions(std::span<const Word> candidates, const abi::PointerFormat& format, std::uint32_t slot_count);

  void add(Word word);

  // Skips pages that were never touched.
  void add_memory(std::span<const std::byte> memory);
  void add_range(std::uintptr_t start, std::uintptr_t end);

  // Of the instance's table, in any generation. A slot that it does not keep track of counts as mentioned.
  [[nodiscard]] bool has_slot(std::uint32_t index) const { return index >= slots_.size() || slots_[index]; }

  // For each candidate. A handle must match exactly, and a pointer in its slot and generation.
  [[nodiscard]] const std::vector<bool>& found() const { return found_; }

 private:
  struct Candidate {
    Word word;
    std::size_t position;
  };

  static constexpr std::size_t kFilterSize = 1 << 14;

  void match(Word word);
  void add_words(std::uintptr_t start, std::uintptr_t end);

  abi::PointerFormat format_;
  std::vector<Candidate> candidates_;  // Sorted.
  std::bitset<kFilterSize> filter_;    // By slot, so that most words need no search.
  std::vector<bool> found_;
  std::vector<bool> slots_;
  std::optional<Descriptor> page_map_;
};

}  // namespace cheri_jni::capability
