#include "libcheri-jni/capability/heap/instance_table.h"

#include <algorithm>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability {
namespace {

// Not half a cycle, or two resets in a row would come back to the start.
constexpr std::uint32_t kGenerationLeap = 1500;

// A quarter of the table may be lost with one instance. What earlier ones lost is kept only while the total is small.
constexpr std::ptrdiff_t kMostLost = abi::kSlotsPerTable / 4;
constexpr std::ptrdiff_t kMostLostInAll = 1 << 15;

std::uint16_t advance_generation(std::uint32_t generation, std::uint32_t steps) {
  return static_cast<std::uint16_t>((generation + steps - 1) % abi::kLastGeneration + abi::kFirstGeneration);
}

}  // namespace

InstanceTable::InstanceTable(std::uint32_t first_index)
    : region_(kTableSize),
      first_index_(first_index),
      first_generation_(advance_generation(abi::kFirstGeneration, random_number() % abi::kLastGeneration)) {}

void InstanceTable::inherit(const InstanceTable& predecessor, bool is_running) {
  const std::uint32_t leap = is_running ? kGenerationLeap : 0;
  first_generation_ = advance_generation(predecessor.first_generation_, leap);
  entries_.resize(predecessor.entries_.size());
  const auto is_block = [](const Entry& entry) {
    return entry.state == State::kLive && entry.kind == Kind::kAllocation;
  };
  const std::ptrdiff_t earlier = std::ssize(predecessor.lost_) - std::ranges::count(predecessor.lost_, 0);
  if (earlier + std::ranges::count_if(predecessor.entries_, is_block) <= kMostLostInAll) {
    lost_ = predecessor.lost_;
  }
  lost_.resize(entries_.size());
  std::ptrdiff_t newly_lost = 0;
  for (std::uint32_t index = end_index(); index-- > first_index_;) {
    const Entry& old = predecessor.entries_[index - first_index_];
    (*this)[index].generation = advance_generation(old.generation, leap);
    (*this)[index].uses = old.uses;
    if (is_block(old) && newly_lost++ < kMostLost) {
      lost_[index - first_index_] = old.generation;
    } else if (lost_[index - first_index_] == 0) {
      vacate(index);
    }
  }
}

std::uint32_t InstanceTable::take() {
  if (first_vacant_ != 0) {
    return std::exchange(first_vacant_, (*this)[first_vacant_].next);
  }
  if (end_index() == abi::kFirstSealedSlot) {
    throw Shortage(text("it has ", entries_.size(), " objects, the most that a capability sandbox can have at once. ",
                        "A process sandbox has no such limit."));
  }
  entries_.emplace_back().generation = first_generation_;
  return end_index() - 1;
}

void InstanceTable::vacate(std::uint32_t index) {
  Entry& entry = (*this)[index];
  entry.size_class = kNoBlock;
  if (entry.is_used_up()) {
    entry.state = State::kQuarantined;
    ++quarantined_;
  } else {
    entry.state = State::kVacant;
    entry.next = std::exchange(first_vacant_, index);
  }
}

void InstanceTable::release(std::uint32_t index) {
  --quarantined_;
  (*this)[index].uses = 0;
  vacate(index);
}

}  // namespace cheri_jni::capability
