// How a heap gives back the slots and memory of objects that have ended.
#include "libcheri-jni/capability/heap/heap.h"
#include "libcheri-jni/capability/heap/mentions.h"

namespace cheri_jni::capability {

void Heap::retire(std::uint32_t index) {
  table_[index].state = State::kRetired;
  table_.set_holder(index, kNoShard);
  retired_.push_back(index);
  note_retired();
}

// While some thread holds a grace period up, nothing more can be given back.
void Heap::note_retired() {
  const bool is_due = retired_.size() >= kRetiredPerGracePeriod && in_grace_.empty();
  if (wants_reclaiming_.load(std::memory_order_relaxed) != is_due) {
    wants_reclaiming_.store(is_due, std::memory_order_relaxed);
  }
}

void Heap::retire_cached() {
  for (std::uint8_t number = 0; number < shards_.size(); ++number) {
    for (std::uint32_t& first : shards_[number].first_cached) {
      while (first != 0) {
        retire(std::exchange(first, table_[first].next));
      }
    }
    shards_[number].cached.store(0, std::memory_order_relaxed);
  }
}

void Heap::vacate(std::uint32_t index, Garbage& garbage) {
  Entry& entry = table_[index];
  const bool is_still_held = is_pinned(entry);
  std::shared_ptr<void> keep_alive = entry.detail ? std::move(entry.detail->keep_alive) : nullptr;
  charged_ -= index < abi::kFewestSlots ? kSlotCost : 0;
  if (entry.detail && entry.detail->root != 0) {
    entry.detail.reset();
    charged_ -= kNarrowingCost;
  }
  if (entry.size_class != kNoBlock) {
    const std::span<std::byte> block = block_of(index);
    charged_ -= block.size();
    if (!keep_alive) {
      release_memory(block);
    } else if (is_still_held && entry.kind == Kind::kAllocation && block.size() >= kPagedSize) {
      // The sandbox has freed it, so only its addresses need to wait for whoever still holds it.
      wipe_memory(block);
      hold(keep_alive, kPagedSize);
    } else if (is_still_held) {
      hold(keep_alive, block.size());
    }
  }
  if (keep_alive) {
    garbage.push_back(std::move(keep_alive));
  }
  table_.vacate(index);
  if (table_.quarantined() >= next_scan_at_) {
    wants_scan_ = true;
  }
}

void Heap::hold(const std::shared_ptr<void>& memory, std::uint64_t size) {
  if (held_.size() == held_.capacity()) {
    forget_released();
    held_.reserve(2 * held_.size());
  }
  held_.push_back({memory, size});
  charged_ += size;
}

void Heap::charge_while_held(const std::shared_ptr<void>& memory, std::uint64_t size) {
  const Lock lock(mutex_);
  check_room(size);
  hold(memory, size);
}

void Heap::forget_released() {
  std::erase_if(held_, [this](const Held& held) {
    const bool is_released = held.memory.expired();
    charged_ -= is_released ? held.size : 0;
    return is_released;
  });
}

bool Heap::reclaim() {
  Garbage garbage;
  const Lock lock(mutex_);
  while (grace_.is_over()) {
    for (const std::uint32_t index : std::exchange(in_grace_, {})) {
      vacate(index, garbage);
    }
    note_retired();
    if (retired_.empty()) {
      return true;
    }
    grace_ = Thread::begin_grace_period(instance_);
    in_grace_.swap(retired_);
    note_retired();
  }
  return false;
}

[[gnu::noinline]] void Heap::reclaim_if_due() {
  bool is_due = wants_reclaiming_.load(std::memory_order_relaxed);
  if (shards_.cached() > kMostCached) {
    const WholeLock lock(*this);
    // While some thread holds a grace period up, blocks are better off cached, where they can be used again.
    if (in_grace_.empty()) {
      retire_cached();
      is_due = true;
    }
  }
  if (is_due) {
    reclaim();
  }
}

bool Heap::trim() {
  {
    const WholeLock lock(*this);
    retire_cached();
    forget_released();
  }
  return reclaim();
}

void Heap::scan(Mentions& mentions, bool is_desperate) {
  const WholeLock lock(*this);
  // One pass, as there may be millions of entries, and few of them have a detail or are quarantined.
  std::vector<std::uint32_t> detailed;
  std::vector<std::uint32_t> quarantined;
  for (std::uint32_t index = table_.first_index(); index < table_.end_index(); ++index) {
    const Entry& entry = table_[index];
    if (entry.state == State::kQuarantined) {
      quarantined.push_back(index);
    } else if (entry.state == State::kLive && entry.detail) {
      detailed.push_back(index);
    }
    // Loans cannot hold pointers, and narrowed objects are parts of others.
    if (entry.state == State::kLive && (entry.kind == Kind::kAllocation || entry.kind == Kind::kThreadLocal)) {
      mentions.add_memory({reinterpret_cast<std::byte*>(slots()[index].base), entry.size});
    }
  }
  for (const std::uint32_t index : detailed) {
    if (table_[index].kind == Kind::kNarrowed && mentions.has_slot(index)) {
      mentions.add(table_[index].detail->root);
    } else if (table_[index].kind == Kind::kNarrowed && is_desperate) {
      revoke(index);
    }
  }
  for (const std::uint32_t index : detailed) {
    std::erase_if(table_[index].detail->narrowed, [this](Word part) { return table_.find_live(part) == nullptr; });
  }
  for (const std::uint32_t index : quarantined) {
    if (!mentions.has_slot(index)) {
      table_.release(index);
    }
  }
  forget_released();
  // A scan takes time for every entry, so a larger table waits for more.
  next_scan_at_ = 2 * table_.quarantined() + kQuarantinedPerScan + table_.end_index() / kEntriesPerQuarantined;
  wants_scan_ = false;
}

// No thread is inside, so nothing needs a grace period.
void Heap::recycle() {
  Garbage garbage;
  const WholeLock lock(*this);
  for (const std::uint32_t index : dirty_) {
    Entry& entry = table_[index];
    if (entry.state == State::kLive) {
      revoke(index);
    }
    // A pinned block keeps its contents for whoever holds it, who may write more. So it cannot be cached.
    entry.kind = Kind::kNothing;
    entry.is_dirty = false;
    if (entry.state == State::kCached && is_pinned(entry)) {
      garbage.push_back(entry.detail->keep_alive);
    } else if (entry.state == State::kCached) {
      wipe_memory(block_of(index));
      entry.is_zero = true;
    }
  }
  dirty_.clear();
  if (!garbage.empty() || shards_.cached() > kMostCached) {
    retire_cached();
  }
  for (std::vector<std::uint32_t>* waiting : {&retired_, &in_grace_}) {
    for (const std::uint32_t index : *waiting) {
      vacate(index, garbage);
    }
    waiting->clear();
  }
  note_retired();
  for (const Held& held : held_) {
    charged_ -= held.size;
  }
  held_.clear();
}

}  // namespace cheri_jni::capability
