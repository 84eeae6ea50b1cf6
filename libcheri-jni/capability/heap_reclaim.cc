// Giving back the slots and memory of objects that have ended.
#include <algorithm>

#include "libcheri-jni/capability/heap.h"
#include "libcheri-jni/capability/mentions.h"

namespace cheri_jni::capability {

Heap::~Heap() {
  for (std::uint32_t index = table_.first_index(); index < table_.end_index(); ++index) {
    const Entry& entry = table_[index];
    if (entry.size_class != kNoBlock && !(entry.detail && entry.detail->keep_alive)) {
      release_memory(block_of(index));
    }
  }
}

void Heap::retire(std::uint32_t index) {
  table_[index].state = State::kRetired;
  retired_.push_back(index);
}

void Heap::retire_cached() {
  for (std::uint32_t& first : first_cached_) {
    while (first != 0) {
      retire(std::exchange(first, table_[first].next));
    }
  }
  cached_ = 0;
}

void Heap::vacate(std::uint32_t index, Garbage& garbage) {
  Entry& entry = table_[index];
  const bool is_still_held = is_pinned(entry);
  std::shared_ptr<void> keep_alive = entry.detail ? std::move(entry.detail->keep_alive) : nullptr;
  charged_ -= kSlotCost;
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
    if (retired_.empty()) {
      return true;
    }
    grace_.begin(instance_);
    in_grace_.swap(retired_);
  }
  return false;
}

[[gnu::noinline]] void Heap::reclaim_now(Lock& lock) {
  if (cached_ > kMostCached) {
    retire_cached();
  }
  lock.unlock();
  reclaim();
}

bool Heap::trim() {
  {
    const Lock lock(mutex_);
    retire_cached();
    forget_released();
  }
  return reclaim();
}

void Heap::scan(Mentions& mentions, bool is_desperate) {
  const Lock lock(mutex_);
  const auto for_each_entry = [this](State state, const auto& visit) {
    for (std::uint32_t index = table_.first_index(); index < table_.end_index(); ++index) {
      if (table_[index].state == state) {
        visit(index, table_[index]);
      }
    }
  };
  // Loans cannot hold pointers, and narrowed objects are parts of others.
  for_each_entry(State::kLive, [&](std::uint32_t index, const Entry& entry) {
    if (entry.kind == Kind::kAllocation || entry.kind == Kind::kThreadLocal) {
      mentions.add_memory(block_of(index).first(entry.size));
    }
  });
  for_each_entry(State::kLive, [&](std::uint32_t index, const Entry& entry) {
    if (entry.kind == Kind::kNarrowed && mentions.has_slot(index)) {
      mentions.add(entry.detail->root);
    } else if (entry.kind == Kind::kNarrowed && is_desperate) {
      revoke(index);
    }
  });
  for_each_entry(State::kLive, [&](std::uint32_t /*index*/, Entry& entry) {
    if (entry.detail) {
      std::erase_if(entry.detail->narrowed, [this](Word part) { return table_.find_live(part) == nullptr; });
    }
  });
  for_each_entry(State::kQuarantined, [&](std::uint32_t index, const Entry& /*entry*/) {
    if (!mentions.has_slot(index)) {
      table_.release(index);
    }
  });
  forget_released();
  next_scan_at_ = 2 * table_.quarantined() + kQuarantinedPerScan;
  wants_scan_ = false;
}

// No thread is inside, so nothing needs a grace period.
void Heap::recycle() {
  Garbage garbage;
  const Lock lock(mutex_);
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
  if (!garbage.empty() || cached_ > kMostCached) {
    retire_cached();
  }
  for (std::vector<std::uint32_t>* waiting : {&retired_, &in_grace_}) {
    for (const std::uint32_t index : *waiting) {
      vacate(index, garbage);
    }
    waiting->clear();
  }
  for (const Held& held : held_) {
    charged_ -= held.size;
  }
  held_.clear();
}

}  // namespace cheri_jni::capability
