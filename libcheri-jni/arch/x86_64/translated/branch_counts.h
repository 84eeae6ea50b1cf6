// Which way the guest's conditional branches go, so that the translator can put the usual path in a straight line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "libcheri-jni/arch/x86_64/translated/guest_memory.h"

namespace cheri_jni::translator {

// The counters are in the guest's own memory, so counting is nothing new to the verifier. A guest that changes them
// only makes itself slower.
class BranchCounts {
 public:
  struct Counters {
    std::uint32_t reached;
    std::uint32_t not_taken;
  };

  // The guest has `size` writable bytes at `address`.
  void start(std::uint64_t address, std::size_t size);
  void stop(const GuestMemory& memory);

  // The address of a branch's Counters, if it is to be counted.
  std::optional<std::uint64_t> counters_of(std::uint64_t branch, const GuestMemory& memory);

  // As it was last counted. None is while they are being counted.
  [[nodiscard]] bool is_mostly_taken(std::uint64_t branch) const {
    return room_ == 0 && mostly_taken_.contains(branch);
  }

  [[nodiscard]] std::size_t memory_used() const;

 private:
  std::uint64_t first_ = 0;
  std::size_t room_ = 0;  // In Counters.
  std::unordered_map<std::uint64_t, std::uint64_t> counters_;
  std::unordered_set<std::uint64_t> mostly_taken_;
};

}  // namespace cheri_jni::translator
