#include "libcheri-jni/capability/heap/instance_table.h"

#include <algorithm>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability {
namespace {

// Not half a cycle, or two resets in a row would come back to the start.
constexpr std::uint32_t kGenerationLeap = 1500;

constexpr std::size_t kMostEntriesToMove = 1 << 16;

// A quarter of the smallest table may be lost with one instance. What earlier ones lost is kept only while the total is
// small.
constexpr std::ptrdiff_t kMostLost = abi::kFewestSlots / 4;
constexpr std::ptrdiff_t kMostLostInAll = 1 << 15;

std::uint16_t advance_generation(std::uint32_t generation, std::uint32_t steps) {
  return static_cast<std::uint16_t>((generation + steps) % abi::kGenerations);
}

bool is_live_block(const InstanceTable::Entry& entry) {
  return entry.state == InstanceTable::State::kLive && entry.kind == Kind::kAllocation;
}

}  // namespace

InstanceTable::InstanceTable(const abi::PointerFormat& format, std::uint32_t first_index)
    : format_(format),
      region_(affordable_size(format.slots_per_table() * sizeof(abi::Slot), abi::kFewestSlots * sizeof(abi::Slot))),
      first_index_(first_index),
      first_generation_(advance_generation(0, random_number() % abi::kGenerations)) {}

void InstanceTable::inherit(const InstanceTable& predecessor, bool is_running) {
  const std::uint32_t leap = is_running ? kGenerationLeap : 0;
  first_generation_ = advance_generation(predecessor.first_generation_, leap);
  inherited_ = predecessor.inherited_;
  const bool keeps_lost = std::ranges::count_if(inherited_, [](Inherited slot) { return slot.is_lost; }) +
                              std::ranges::count_if(predecessor.entries_, is_live_block) <=
                          kMostLostInAll;
  inherited_.resize(std::max(inherited_.size(), predecessor.entries_.size()));
  std::ptrdiff_t newly_lost = 0;
  for (std::size_t position = 0; position < inherited_.size(); ++position) {
    Inherited& slot = inherited_[position];
    slot.is_lost = slot.is_lost && keeps_lost;
    if (position < predecessor.entries_.size()) {
      const Entry& old = predecessor.entries_[position];
      slot.generation = old.generation;
      slot.uses = old.was_large ? abi::kGenerations : old.uses;
      slot.is_lost = slot.is_lost || (is_live_block(old) && newly_lost++ < kMostLost);
    }
    slot.generation = advance_generation(slot.generation, slot.is_lost ? 0 : leap);
  }
}

Word InstanceTable::inherited_pointer(std::uint32_t index) const {
  const std::uint32_t position = index - first_index_;
  return position < inherited_.size() ? format_.make_pointer(index, inherited_[position].generation) : 0;
}

bool InstanceTable::is_lost(Word pointer) const {
  const std::uint32_t index = format_.slot_of(pointer);
  const Word start = inherited_pointer(index);
  if (start == 0) {
    return false;
  }
  const Inherited slot = inherited_[index - first_index_];
  const bool may_be_large = slot.uses >= abi::kGenerations;
  return slot.is_lost && pointer - start <= (may_be_large ? abi::kMaximumObjectSize : kLargestWithinLap);
}

bool InstanceTable::is_full() const {
  return end_index() == std::min<std::size_t>(slots().size(), format_.first_sealed_slot());
}

void InstanceTable::add_entry(std::uint8_t home) {
  if (is_full()) {
    const char* remedy = format_ != abi::kPointers ? "Rebuild it with this release's cheri-jni cc, to allow 16 million."
                         : slots().size() < format_.slots_per_table()
                             ? "It could have 16 million if the process had more address space: see ulimit -v and -d, "
                               "and vm.overcommit_memory."
                             : "A process sandbox has no such limit.";
    throw Shortage(text("it has ", entries_.size(), " objects, the most that it can have at once. ", remedy));
  }
  if (entries_.size() == kMostEntriesToMove) {
    stop_moving();
  }
  const Inherited slot =
      entries_.size() < inherited_.size() ? inherited_[entries_.size()] : Inherited{first_generation_, 0, false};
  Entry& entry = entries_.emplace_back();
  entry.generation = slot.generation;
  entry.uses = slot.uses;
  entry.home = home;
  count_.store(static_cast<std::uint32_t>(entries_.size()), std::memory_order_release);
  if (!slot.is_lost) {
    vacate(end_index() - 1);
  }
}

// Gives one that is not empty. It is another shard's only if the table would otherwise grow with much of it vacant.
std::uint32_t& InstanceTable::vacant_list_for(std::uint8_t shard) {
  constexpr std::uint32_t kManyVacant = 1 << 13;
  constexpr std::uint32_t kRun = 16;
  while (first_vacant_[shard] == 0) {
    if (vacant_ >= kManyVacant || (vacant_ != 0 && is_full())) {
      return *std::ranges::max_element(first_vacant_);
    }
    do {
      add_entry(shard);
    } while (shard != 0 && end_index() % kRun != 0 && !is_full());
  }
  return first_vacant_[shard];
}

std::uint32_t InstanceTable::take(std::size_t size, std::uint8_t shard) {
  while (true) {
    std::uint32_t& first = vacant_list_for(shard);
    const std::uint32_t index = std::exchange(first, (*this)[first].next);
    --vacant_;
    Entry& entry = (*this)[index];
    entry.home = shard;
    entry.was_large = entry.was_large || size > kLargestWithinLap;
    if (!entry.is_used_up()) {
      return index;
    }
    vacate(index);
  }
}

void InstanceTable::vacate(std::uint32_t index) {
  Entry& entry = (*this)[index];
  entry.size_class = kNoBlock;
  if (entry.is_used_up()) {
    entry.state = State::kQuarantined;
    ++quarantined_;
  } else {
    entry.state = State::kVacant;
    entry.next = std::exchange(first_vacant_[entry.home], index);
    ++vacant_;
  }
}

void InstanceTable::release(std::uint32_t index) {
  --quarantined_;
  (*this)[index].uses = 0;
  (*this)[index].was_large = false;
  vacate(index);
}

}  // namespace cheri_jni::capability
