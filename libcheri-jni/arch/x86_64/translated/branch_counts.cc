#include "libcheri-jni/arch/x86_64/translated/branch_counts.h"

namespace cheri_jni::translator {

void BranchCounts::start(std::uint64_t address, std::size_t size) {
  first_ = address;
  room_ = size / sizeof(Counters);
  counters_.clear();
}

std::optional<std::uint64_t> BranchCounts::counters_of(std::uint64_t branch, const GuestMemory& memory) {
  if (const auto known = counters_.find(branch); known != counters_.end()) {
    return known->second;
  }
  const std::uint64_t address = first_ + counters_.size() * sizeof(Counters);
  constexpr Counters kZeros{};
  if (counters_.size() == room_ || !memory.write(address, &kZeros, sizeof kZeros)) {
    return std::nullopt;
  }
  return counters_[branch] = address;
}

void BranchCounts::stop(const GuestMemory& memory) {
  // Short of this, the compiler's own order does as well.
  constexpr std::uint64_t kBias = 4;
  for (const auto& [branch, address] : counters_) {
    Counters counts{};
    if (!memory.read(address, &counts, sizeof counts) || counts.reached == 0) {
      continue;
    }
    if (counts.reached > kBias * counts.not_taken) {
      mostly_taken_.insert(branch);
    } else {
      mostly_taken_.erase(branch);
    }
  }
  start(0, 0);
}

std::size_t BranchCounts::memory_used() const {
  constexpr std::size_t kNode = 40;
  return (counters_.size() + mostly_taken_.size()) * kNode;
}

}  // namespace cheri_jni::translator
