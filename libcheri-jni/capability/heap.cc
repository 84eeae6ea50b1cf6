// Making and ending objects. heap_reclaim.cc gives their slots and memory back.
#include "libcheri-jni/capability/heap.h"

#include <algorithm>

#include "libcheri-jni/support/c_library.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability {

Heap::Heap(const Attention& instance, std::uint32_t first_index, std::uint64_t limit)
    : instance_(instance), limit_(limit), table_(first_index) {}

void Heap::charge_globals(std::uint64_t size) {
  check_room(size);
  charged_ += size;
}

void Heap::inherit(Heap& predecessor, bool is_running) {
  const Lock lock(predecessor.mutex_);
  table_.inherit(predecessor.table_, is_running);
}

std::span<std::byte> Heap::block_of(std::uint32_t index) {
  return {reinterpret_cast<std::byte*>(slots()[index].base), capacity_of(table_[index].size_class)};
}

void Heap::check_room(std::uint64_t size) const {
  if (charged_ + size > limit_) {
    throw Shortage(text("it needs ", size, " bytes more than the ", charged_,
                        " that it has, which passes its limit of ", limit_, ". To allow it, raise memory=."));
  }
}

std::uint32_t Heap::take_slot() {
  const std::uint32_t index = table_.take();
  charged_ += kSlotCost;
  return index;
}

std::uint32_t Heap::take_new_block(std::uint8_t size_class) {
  check_room(capacity_of(size_class) + kSlotCost);
  const std::span<std::byte> block = acquire_memory(capacity_of(size_class));
  try {
    const std::uint32_t index = take_slot();
    charged_ += block.size();
    table_[index].size_class = size_class;
    table_[index].is_zero = true;
    write_slot(slots()[index], {.base = block.data()});
    return index;
  } catch (...) {
    release_memory(block);
    throw;
  }
}

// Leaves a block that can be issued as it is at the head of the class's cache.
[[gnu::noinline]] void Heap::refill(std::uint8_t size_class) {
  std::uint32_t& first = first_cached_[size_class];
  while (first != 0 && is_pinned(table_[first])) {
    cached_ -= capacity_of(size_class);
    retire(std::exchange(first, table_[first].next));
  }
  if (first == 0) {
    cache(take_new_block(size_class));
  } else if (table_[first].is_used_up()) {
    // The block moves on at once. Stale bounds from the old slot still land in it, and it is still this instance's.
    const std::uint32_t index = take_slot();
    const std::uint32_t old = std::exchange(first, table_[first].next);
    write_slot(slots()[index], {.base = block_of(old).data()});
    table_[index].size_class = std::exchange(table_[old].size_class, kNoBlock);
    table_[index].detail = std::move(table_[old].detail);
    table_[index].is_zero = false;
    mark_dirty(index);
    retire(old);
    cached_ -= capacity_of(size_class);
    cache(index);
  }
}

inline void Heap::mark_dirty(std::uint32_t index) {
  if (!table_[index].is_dirty) [[unlikely]] {
    dirty_.push_back(index);
    table_[index].is_dirty = true;
  }
}

Word Heap::issue(std::uint32_t index, Kind kind, const Capability& capability) {
  mark_dirty(index);
  return table_.issue(index, kind, capability);
}

// A block's capacity is at least the size that chose its class, so every length that its slot ever has lies within it.
[[gnu::always_inline]] inline Word Heap::issue_block(std::size_t size, Kind kind, Permissions permissions,
                                                     bool zeroed) {
  const std::uint8_t size_class = size_class_of(size);
  std::uint32_t& first = first_cached_[size_class];
  if (first == 0 || table_[first].is_used_up() || is_pinned(table_[first])) [[unlikely]] {
    refill(size_class);
  }
  const std::uint32_t index = first;
  std::byte* block = block_of(index).data();
  if (zeroed && !table_[index].is_zero) {
    CLibrary::get().set_memory(block, 0, size);
  }
  mark_dirty(index);
  table_[index].is_zero = false;
  first = table_[index].next;
  cached_ -= capacity_of(size_class);
  return table_.issue(index, kind, {0, block, static_cast<std::uint32_t>(size), permissions});
}

void Heap::revoke_narrowed(Entry& entry) {
  for (const Word part : std::exchange(entry.detail->narrowed, {})) {
    if (table_.find_live(part) != nullptr) {
      revoke_slot(slots()[abi::slot_of(part)]);
      retire(abi::slot_of(part));
    }
  }
}

Word Heap::allocate(std::size_t size, Kind kind, bool zeroed) {
  const Lock lock(mutex_);
  return issue_block(size, kind, kAllPermissions, zeroed);
}

bool Heap::free(Word pointer, Kind kind) {
  Lock lock(mutex_);
  const Entry* entry = table_.find_live(pointer);
  if (entry == nullptr || entry->kind != kind) {
    return false;
  }
  revoke(abi::slot_of(pointer));
  reclaim_if_due(lock);
  return true;
}

std::optional<Word> Heap::reallocate(Word pointer, std::size_t size) {
  Lock lock(mutex_);
  Entry* entry = table_.find_live(pointer);
  if (entry == nullptr || entry->kind != Kind::kAllocation) {
    return std::nullopt;
  }
  const std::uint32_t index = abi::slot_of(pointer);
  if (entry->size_class == size_class_of(size) && (!entry->detail || entry->detail->narrowed.empty())) {
    entry->size = static_cast<std::uint32_t>(size);
    set_lengths(slots()[index], entry->size, kAllPermissions);
    return pointer;
  }
  const std::size_t kept = std::min<std::size_t>(entry->size, size);
  const Word moved = issue_block(size, Kind::kAllocation, kAllPermissions, false);
  // Both blocks hold `kept` bytes, and the lock keeps them ours.
  CLibrary::get().move_memory(block_of(abi::slot_of(moved)).data(), block_of(index).data(), kept);
  revoke(index);
  reclaim_if_due(lock);
  return moved;
}

const std::shared_ptr<void>& Heap::owner_of_block(std::uint32_t index) {
  std::shared_ptr<void>& owner = table_[index].more().keep_alive;
  if (!owner) {
    owner = adopt_memory(block_of(index));
  }
  return owner;
}

SharedMemory Heap::lend_copy(const LoanTerms& terms) {
  const Lock lock(mutex_);
  const Word pointer = issue_block(terms.size, Kind::kCopiedLoan, loan_permissions(terms.writable), true);
  const std::uint32_t index = abi::slot_of(pointer);
  table_[index].more().element_name = terms.element_name;
  table_[index].more().element_size = terms.element_size;
  return {pointer, block_of(index).first(terms.size), terms.writable, owner_of_block(index)};
}

Word Heap::lend_fixed(std::byte* address, const LoanTerms& terms, const std::shared_ptr<void>& keep_alive) {
  const Lock lock(mutex_);
  const std::uint32_t index = take_slot();
  table_[index].more() = {keep_alive, terms.element_name, terms.element_size, 0, {}};
  return issue(index, Kind::kFixedLoan,
               {0, address, static_cast<std::uint32_t>(terms.size), loan_permissions(terms.writable)});
}

void Heap::end_loan(Word pointer) {
  Lock lock(mutex_);
  const Entry* entry = table_.find_live(pointer);
  if (entry != nullptr && entry->kind == Kind::kCopiedLoan) {
    revoke(abi::slot_of(pointer));
    reclaim_if_due(lock);
  } else if (entry != nullptr && entry->kind == Kind::kFixedLoan) {
    revoke(abi::slot_of(pointer));
    lock.unlock();
    reclaim();  // At once: someone may be waiting to free the memory.
  }
}

std::optional<Word> Heap::narrow(Word pointer, std::size_t length, Permissions permissions) {
  const Lock lock(mutex_);
  // Slots change only under the lock, so the parent is live until the part is on its list.
  const Capability parent = read_slot(slots()[abi::slot_of(pointer)]);
  std::byte* base = parent.find(pointer, length, 0);
  if (base == nullptr || parent.permissions == 0) {
    return std::nullopt;
  }
  const Entry* parent_entry = table_.find_live(parent.start);
  const Word root =
      parent_entry != nullptr && parent_entry->kind == Kind::kNarrowed ? parent_entry->detail->root : parent.start;
  check_room(kSlotCost);
  const std::uint32_t index = take_slot();
  table_[index].more().root = root;
  Entry* root_entry = table_.find_live(root);  // A global has none.
  Word* listed = root_entry != nullptr ? &root_entry->more().narrowed.emplace_back() : nullptr;
  const Word part =
      issue(index, Kind::kNarrowed, {0, base, static_cast<std::uint32_t>(length), parent.permissions & permissions});
  if (listed != nullptr) {
    *listed = part;
  }
  return part;
}

Word Heap::root_of(Word pointer) {
  const Lock lock(mutex_);
  const Word start = read_slot(slots()[abi::slot_of(pointer)]).start;
  const Entry* entry = table_.find_live(start);
  return entry != nullptr && entry->kind == Kind::kNarrowed ? entry->detail->root : start;
}

std::shared_ptr<void> Heap::pin(Word start) {
  const Lock lock(mutex_);
  const Entry* entry = table_.find_live(start);
  const bool is_own = entry != nullptr && (entry->kind == Kind::kAllocation || entry->kind == Kind::kThreadLocal);
  return is_own ? owner_of_block(abi::slot_of(start)) : nullptr;
}

Object Heap::describe(Word pointer) {
  const Lock lock(mutex_);
  const std::uint32_t index = abi::slot_of(pointer);
  if (!table_.has_entry(index)) {
    return {};
  }
  const Entry& entry = table_[index];
  Object object{entry.kind, entry.state == State::kLive, 0, entry.size, table_.pointer_to(index), nullptr};
  if (entry.detail && (entry.kind == Kind::kCopiedLoan || entry.kind == Kind::kFixedLoan)) {
    object.name = entry.detail->element_name;
    object.element_size = entry.detail->element_size;
  }
  return object;
}

Usage Heap::usage() {
  const Lock lock(mutex_);
  return {charged_ - cached_, table_.quarantined()};
}

}  // namespace cheri_jni::capability
