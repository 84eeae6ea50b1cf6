// An instance's capability table, and the life of each slot in it.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "libcheri-jni/capability/memory/memory.h"
#include "libcheri-jni/capability/memory/slots.h"
#include "libcheri-jni/fault.h"

namespace cheri_jni::capability {

// The sizes that heap blocks come in: steps of 16 bytes up to 256, then eight steps to each doubling.
constexpr std::uint8_t size_class_of(std::size_t size) {
  const std::size_t last_byte = size == 0 ? 0 : size - 1;
  const auto step_bits = static_cast<unsigned>(std::bit_width(last_byte | 0xFF)) - 4;
  return static_cast<std::uint8_t>(std::size_t{step_bits - 4} * 8 + (last_byte >> step_bits));
}

constexpr std::size_t capacity_of(std::uint8_t size_class) {
  const unsigned doublings = size_class < 16 ? 0 : size_class / 8U - 1;
  return std::size_t{size_class - doublings * 8 + 1} << (doublings + 4);
}

inline constexpr std::uint8_t kSizeClassCount = size_class_of(abi::kMaximumObjectSize) + 1;
inline constexpr std::uint8_t kNoBlock = kSizeClassCount;

// See shards.h.
inline constexpr std::uint8_t kMostShards = 32;
inline constexpr std::uint8_t kNoShard = kMostShards;
static_assert(std::has_single_bit(kMostShards) && kMostShards <= 1 << 5, "see Entry::home");

// A limit was reached, but giving back caches or scanning may yet make room.
class Shortage : public Fault {
 public:
  explicit Shortage(const std::string& message) : Fault(Reason::kLimitExceeded, message) {}
};

// Not thread-safe, except for `slots`, `format`, `end_index` and `is_lost`. heap.h says which lock guards what.
//
//   kVacant -> kLive <-> kCached      A slot keeps its block while it goes round here, so a thread that has stale or
//                |          |         torn bounds still lands in that block.
//                +-> kRetired <-+     Revoked, but some thread may have its bounds.
//                       |
//        kVacant <------+--> kQuarantined      Out of generations, until a scan finds no pointer to it.
class InstanceTable {
 public:
  enum class State : std::uint8_t { kVacant, kLive, kCached, kRetired, kQuarantined };

  // What most slots do without.
  struct Detail {
    std::shared_ptr<void> keep_alive;  // A fixed loan's; or the owner of a block that has been shared.
    const char* element_name = nullptr;
    std::uint8_t element_size = 0;
    Word root = 0;               // What a narrowed pointer is part of.
    std::vector<Word> narrowed;  // The parts of this.
  };

  // Kept apart from the sandbox's memory, where nothing that it does can reach.
  struct Entry {
    std::uint32_t next = 0;  // In a list of vacant or cached slots.
    std::uint32_t size = 0;
    std::uint16_t generation = 0;
    std::uint16_t uses = 0;          // Since nothing was last known to point here.
    std::uint8_t holder = kNoShard;  // For `holder_of`.
    std::uint8_t size_class = kNoBlock;
    State state : 3 = State::kVacant;
    std::uint8_t home : 5 = 0;  // The shard that last took it.
    Kind kind : 4 = Kind::kNothing;
    bool is_dirty : 1 = false;   // Listed for the next recycling.
    bool is_zero : 1 = false;    // Its block has not been issued since it was zeroed.
    bool was_large : 1 = false;  // One of those uses was larger than kLargestWithinLap.
    std::unique_ptr<Detail> detail;

    // A large object covers other laps' generations, so a slot that has one stays within a lap.
    [[nodiscard]] bool is_used_up() const { return uses >= (was_large ? abi::kSteps - 1 : abi::kGenerations); }
    Detail& more() { return detail ? *detail : *(detail = std::make_unique<Detail>()); }
  };
  static_assert(sizeof(Entry) == 24);

  // Slots below `first_index` are the caller's.
  InstanceTable(const abi::PointerFormat& format, std::uint32_t first_index);

  // Goes on from a predecessor's generations: from well beyond them, if it may still issue more. The slots of its live
  // heap blocks are never issued, up to a limit, as the embedder may still hold pointers to those.
  void inherit(const InstanceTable& predecessor, bool is_running);

  // The latest pointer that a predecessor had to a slot, or zero.
  [[nodiscard]] Word inherited_pointer(std::uint32_t index) const;

  // Whether it points to a block whose slot is never issued.
  [[nodiscard]] bool is_lost(Word pointer) const;

  [[nodiscard]] const abi::PointerFormat& format() const { return format_; }
  [[nodiscard]] std::span<abi::Slot> slots() const {
    return {reinterpret_cast<abi::Slot*>(region_.bytes().data()), region_.bytes().size() / sizeof(abi::Slot)};
  }
  [[nodiscard]] std::uint32_t first_index() const { return first_index_; }
  [[nodiscard]] std::uint32_t end_index() const { return first_index_ + count_.load(std::memory_order_acquire); }
  [[nodiscard]] bool has_entry(std::uint32_t index) const {
    return index - first_index_ < count_.load(std::memory_order_acquire);
  }

  // The shard that has the slot's block, if that is live or cached. Once the entries have stopped moving, it
  // may be read with no lock.
  [[nodiscard]] std::uint8_t holder_of(std::uint32_t index) {
    return has_entry(index) ? std::atomic_ref((*this)[index].holder).load(std::memory_order_relaxed) : kNoShard;
  }
  void set_holder(std::uint32_t index, std::uint8_t shard) {
    std::atomic_ref((*this)[index].holder).store(shard, std::memory_order_relaxed);
  }

  // References last until the next `take`, or for good once this has been called.
  void stop_moving() { entries_.reserve(slots().size()); }  // The pages cost nothing until they are used.
  Entry& operator[](std::uint32_t index) { return entries_[index - first_index_]; }
  [[nodiscard]] Word pointer_to(std::uint32_t index) const {
    return format_.make_pointer(index, entries_[index - first_index_].generation);
  }

  // The entry of the live object that starts at `pointer`, if any.
  Entry* find_live(Word pointer) {
    const std::uint32_t index = format_.slot_of(pointer);
    const bool is_live = has_entry(index) && (*this)[index].state == State::kLive && slots()[index].start == pointer;
    return is_live ? &(*this)[index] : nullptr;
  }

  // A slot that no thread has bounds from, to vacate or to issue for up to `size` bytes. Throws Shortage.
  // Each shard has runs of slots to itself where it can, so that threads do not write to one cache line.
  std::uint32_t take(std::size_t size, std::uint8_t shard);

  // Makes a taken or cached slot live, with its next generation.
  Word issue(std::uint32_t index, Kind kind, Capability capability) {
    Entry& entry = (*this)[index];
    entry.generation = entry.generation + 1 == abi::kGenerations ? 0 : entry.generation + 1;
    ++entry.uses;
    entry.state = State::kLive;
    entry.kind = kind;
    entry.size = capability.length;
    capability.start = pointer_to(index);
    write_slot(slots()[index], capability);
    return capability.start;
  }

  // For a slot that no thread has bounds from any more.
  void vacate(std::uint32_t index);

  // For a quarantined slot that nothing points to.
  void release(std::uint32_t index);
  [[nodiscard]] std::uint32_t quarantined() const { return quarantined_; }

 private:
  // What an entry starts from, once it is needed.
  struct Inherited {
    std::uint16_t generation;
    std::uint16_t uses : 15;
    bool is_lost : 1;
  };

  [[nodiscard]] bool is_full() const;
  void add_entry(std::uint8_t home);
  std::uint32_t& vacant_list_for(std::uint8_t shard);

  abi::PointerFormat format_;
  Region region_;
  std::uint32_t first_index_;
  std::atomic<std::uint32_t> count_ = 0;  // Of `entries_`.
  std::array<std::uint32_t, kMostShards> first_vacant_{};
  std::uint32_t vacant_ = 0;
  std::uint32_t quarantined_ = 0;
  std::uint16_t first_generation_;
  std::vector<Entry> entries_;
  std::vector<Inherited> inherited_;
};

}  // namespace cheri_jni::capability
