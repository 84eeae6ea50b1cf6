// How a heap issues and ends objects. reclaim.cc has the rest.
#include "libcheri-jni/capability/heap/heap.h"

#include <algorithm>
#include <new>

#include "libcheri-jni/support/c_library.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability {

Heap::Heap(const StopFlags& instance, const abi::PointerFormat& format, std::uint32_t first_index, std::uint64_t limit)
    : instance_(instance), limit_(limit), table_(format, first_index) {}

void Heap::charge_globals(std::uint64_t size) {
  check_room(size);
  charged_ += size;
}

void Heap::inherit(Heap& predecessor, bool is_running) {
  const WholeLock lock(predecessor);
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

[[gnu::always_inline]] inline Heap::SlotLock Heap::lock_own_shard() {
  Shard* shard = &shards_.own();
  if (!shard->mutex.try_lock()) [[unlikely]] {
    shard = &lock_another_shard();
  }
  return {Lock(shard->mutex, std::adopt_lock), shard};
}

[[gnu::noinline]] Shard& Heap::lock_another_shard() {
  if (!shards_.is_all_wanted()) {
    change_shard();
  }
  Shard& shard = shards_.own();
  shard.mutex.lock();
  return shard;
}

void Heap::change_shard() {
  if (shards_.size() == 1) {
    const WholeLock lock(*this);
    try {
      table_.stop_moving();
      shards_.split();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): address space is short, and one shard will do.
    }
  }
  Shards::move_on();
}

// While there is one shard, an entry can be read only with a lock.
[[gnu::always_inline]] inline Heap::SlotLock Heap::lock_slot_of(Word pointer) {
  std::uint8_t holder = shards_.size() == 1 ? 0 : table_.holder_of(slot_of(pointer));
  while (true) {
    Shard* shard = holder == kNoShard ? nullptr : &shards_[holder];
    Lock lock(shard != nullptr ? shard->mutex : mutex_);
    const std::uint8_t guess = std::exchange(holder, table_.holder_of(slot_of(pointer)));
    if (guess == holder) [[likely]] {
      return {std::move(lock), shard};
    }
  }
}

std::uint32_t Heap::take_slot(std::size_t size, const Shard& shard) {
  check_room(kSlotCost);
  const auto lasting = [this] { return std::max(table_.end_index(), abi::kFewestSlots); };
  const std::uint32_t before = lasting();
  const std::uint32_t index = table_.take(size, shard.number);
  charged_ += kSlotCost * (lasting() - before + (index < abi::kFewestSlots ? 1 : 0));
  return index;
}

std::uint32_t Heap::take_new_block(Shard& shard, std::uint8_t size_class) {
  check_room(capacity_of(size_class) + kSlotCost);
  const std::span<std::byte> block = acquire_memory(capacity_of(size_class));
  try {
    const std::uint32_t index = take_slot(block.size(), shard);
    charged_ += block.size();
    table_[index].size_class = size_class;
    table_[index].is_zero = true;
    table_.set_holder(index, shard.number);
    write_slot(slots()[index], {.base = block.data()});
    return index;
  } catch (...) {
    release_memory(block);
    throw;
  }
}

inline void Heap::cache(Shard& shard, std::uint32_t index) {
  Entry& entry = table_[index];
  entry.state = State::kCached;
  entry.next = std::exchange(shard.first_cached[entry.size_class], index);
  shard.count_cached(capacity_of(entry.size_class));
}

// Takes one from another shard's cache. That shard's thread may be waiting for `mutex_`, so this cannot wait for it.
bool Heap::adopt_block(Shard& shard, std::uint8_t size_class) {
  for (std::uint8_t number = 0; number < shards_.size(); ++number) {
    Shard& donor = shards_[number];
    if (&donor == &shard || donor.cached.load(std::memory_order_relaxed) < capacity_of(size_class)) {
      continue;
    }
    const Lock lock(donor.mutex, std::try_to_lock);
    if (lock && donor.first_cached[size_class] != 0) {
      const std::uint32_t index = donor.first_cached[size_class];
      donor.first_cached[size_class] = table_[index].next;
      donor.count_cached(-capacity_of(size_class));
      table_.set_holder(index, shard.number);
      cache(shard, index);
      return true;
    }
  }
  return false;
}

// Leaves a block that can be issued as it is at the head of the class's cache.
[[gnu::noinline]] void Heap::refill(Shard& shard, std::uint8_t size_class) {
  const Lock lock(mutex_);
  std::uint32_t& first = shard.first_cached[size_class];
  // While some thread holds a grace period up, other shards' blocks cannot be given back to make room for a new one.
  const bool should_adopt = !in_grace_.empty() || charged_ + capacity_of(size_class) + kSlotCost > limit_;
  while ((first != 0 || (should_adopt && adopt_block(shard, size_class))) && is_pinned(table_[first])) {
    shard.count_cached(-capacity_of(size_class));
    retire(std::exchange(first, table_[first].next));
  }
  if (first == 0) {
    cache(shard, take_new_block(shard, size_class));
  } else if (table_[first].is_used_up()) {
    // The block moves on at once. Stale bounds from the old slot still land in it, and it is still this instance's.
    const std::uint32_t index = take_slot(capacity_of(size_class), shard);
    const std::uint32_t old = std::exchange(first, table_[first].next);
    write_slot(slots()[index], {.base = block_of(old).data()});
    table_[index].size_class = std::exchange(table_[old].size_class, kNoBlock);
    table_[index].detail = std::move(table_[old].detail);
    table_[index].is_zero = false;
    table_.set_holder(index, shard.number);
    retire(old);
    shard.count_cached(-capacity_of(size_class));
    cache(shard, index);
  }
  mark_dirty(first);
}

void Heap::mark_dirty(std::uint32_t index) {
  if (!table_[index].is_dirty) {
    dirty_.push_back(index);
    table_[index].is_dirty = true;
  }
}

Word Heap::issue(std::uint32_t index, Kind kind, const Capability& capability) {
  mark_dirty(index);
  return table_.issue(index, kind, capability);
}

// A block's capacity is at least the size that chose its class, so every length that its slot ever has lies within it.
[[gnu::always_inline]] inline Word Heap::issue_block(Shard& shard, std::size_t size, Kind kind, Permissions permissions,
                                                     bool zeroed) {
  const std::uint8_t size_class = size_class_of(size);
  std::uint32_t& first = shard.first_cached[size_class];
  if (first == 0 || table_[first].is_used_up() || is_pinned(table_[first]) || !table_[first].is_dirty) [[unlikely]] {
    refill(shard, size_class);
  }
  const std::uint32_t index = first;
  Entry& entry = table_[index];
  std::byte* block = block_of(index).data();
  if (zeroed && !entry.is_zero) {
    CLibrary::get().set_memory(block, 0, size);
  }
  entry.is_zero = false;
  first = entry.next;
  if (first != 0) {
    // Once a large structure has been freed, its slots come back in no useful order.
    __builtin_prefetch(&table_[first]);
    __builtin_prefetch(&slots()[first]);
  }
  shard.count_cached(-capacity_of(size_class));
  return table_.issue(index, kind, {0, block, static_cast<std::uint32_t>(size), permissions});
}

void Heap::revoke_narrowed(Entry& entry) {
  for (const Word part : std::exchange(entry.detail->narrowed, {})) {
    if (table_.find_live(part) != nullptr) {
      revoke_slot(slots()[slot_of(part)]);
      retire(slot_of(part));
    }
  }
}

void Heap::revoke(std::uint32_t index) {
  Entry& entry = table_[index];
  revoke_slot(slots()[index]);
  if (entry.detail) {
    revoke_narrowed(entry);
  }
  entry.size_class == kNoBlock ? retire(index) : cache(shards_[table_.holder_of(index)], index);
}

[[gnu::always_inline]] inline void Heap::end_block(SlotLock& locked, std::uint32_t index) {
  Shard& shard = *locked.shard;
  const Entry& entry = table_[index];
  if (entry.detail && !entry.detail->narrowed.empty()) [[unlikely]] {
    const Lock lock(mutex_);
    revoke(index);
  } else {
    revoke_slot(slots()[index]);
    cache(shard, index);
  }
  shard.freed += capacity_of(entry.size_class);
  if (shard.freed >= kFreedPerCount || wants_reclaiming_.load(std::memory_order_relaxed)) [[unlikely]] {
    shard.freed = 0;
    locked.lock.unlock();
    reclaim_if_due();
  }
}

// Neither of these two has a buffer for a canary to guard.
[[clang::no_stack_protector]] Word Heap::allocate(std::size_t size, Kind kind, bool zeroed) {
  const SlotLock locked = lock_own_shard();
  return issue_block(*locked.shard, size, kind, kAllPermissions, zeroed);
}

[[clang::no_stack_protector]] bool Heap::free(Word pointer, Kind kind) {
  SlotLock locked = lock_slot_of(pointer);
  const Entry* entry = locked.shard != nullptr ? table_.find_live(pointer) : nullptr;
  if (entry == nullptr || entry->kind != kind) {
    return false;
  }
  end_block(locked, slot_of(pointer));
  return true;
}

std::optional<Word> Heap::reallocate(Word pointer, std::size_t size) {
  SlotLock locked = lock_slot_of(pointer);
  Entry* entry = locked.shard != nullptr ? table_.find_live(pointer) : nullptr;
  if (entry == nullptr || entry->kind != Kind::kAllocation) {
    return std::nullopt;
  }
  const std::uint32_t index = slot_of(pointer);
  if (entry->size_class == size_class_of(size) && (!entry->detail || entry->detail->narrowed.empty())) {
    entry->size = static_cast<std::uint32_t>(size);
    set_lengths(slots()[index], entry->size, kAllPermissions);
    return pointer;
  }
  const std::size_t kept = std::min<std::size_t>(entry->size, size);
  const Word moved = issue_block(*locked.shard, size, Kind::kAllocation, kAllPermissions, false);
  // Both blocks hold `kept` bytes, and the lock keeps them ours.
  CLibrary::get().move_memory(block_of(slot_of(moved)).data(), block_of(index).data(), kept);
  end_block(locked, index);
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
  const SlotLock locked = lock_own_shard();
  const Word pointer =
      issue_block(*locked.shard, terms.size, Kind::kCopiedLoan, loan_permissions(terms.writable), true);
  const std::uint32_t index = slot_of(pointer);
  table_[index].more().element_name = terms.element_name;
  table_[index].more().element_size = terms.element_size;
  return {pointer, block_of(index).first(terms.size), terms.writable, owner_of_block(index)};
}

Word Heap::lend_fixed(std::byte* address, const LoanTerms& terms, const std::shared_ptr<void>& keep_alive) {
  const SlotLock locked = lock_own_shard();
  const Lock lock(mutex_);
  const std::uint32_t index = take_slot(terms.size, *locked.shard);
  table_[index].more() = {keep_alive, terms.element_name, terms.element_size, 0, {}};
  return issue(index, Kind::kFixedLoan,
               {0, address, static_cast<std::uint32_t>(terms.size), loan_permissions(terms.writable)});
}

void Heap::end_loan(Word pointer) {
  SlotLock locked = lock_slot_of(pointer);
  const Entry* entry = table_.find_live(pointer);
  if (entry != nullptr && entry->kind == Kind::kCopiedLoan) {
    end_block(locked, slot_of(pointer));
  } else if (entry != nullptr && entry->kind == Kind::kFixedLoan) {
    revoke(slot_of(pointer));
    locked.lock.unlock();
    reclaim();  // At once: someone may be waiting to free the memory.
  }
}

void Heap::let_hold_pointers(Word pointer) {
  const SlotLock locked = lock_slot_of(pointer);
  if (const Entry* entry = table_.find_live(pointer); entry != nullptr && entry->kind == Kind::kFixedLoan) {
    abi::Slot& slot = slots()[slot_of(pointer)];
    const Capability loan = read_slot(slot);
    const bool is_writable = (loan.permissions & only(abi::Permission::kStore)) != 0;
    set_lengths(slot, loan.length,
                loan.permissions | only(abi::Permission::kLoadPointer) |
                    (is_writable ? only(abi::Permission::kStorePointer) : 0));
  }
}

std::optional<Word> Heap::narrow(Word pointer, std::size_t length, Permissions permissions) {
  if (const SlotLock locked = lock_slot_of(pointer); locked.shard != nullptr) {
    const Lock lock(mutex_);
    return issue_part(*locked.shard, pointer, length, permissions);
  }
  const WholeLock lock(*this);  // The parent may be a part itself, of any shard's block.
  return issue_part(shards_.own(), pointer, length, permissions);
}

std::optional<Word> Heap::issue_part(const Shard& shard, Word pointer, std::size_t length, Permissions permissions) {
  // Slots change only under the lock, so the parent is live until the part is on its list.
  const Capability parent = read_slot(slots(), slot_of(pointer));
  std::byte* base = parent.find(pointer, length, 0);
  if (base == nullptr || parent.permissions == 0) {
    return std::nullopt;
  }
  const Entry* parent_entry = table_.find_live(parent.start);
  const Word root =
      parent_entry != nullptr && parent_entry->kind == Kind::kNarrowed ? parent_entry->detail->root : parent.start;
  check_room(kSlotCost + kNarrowingCost);
  const std::uint32_t index = take_slot(length, shard);
  table_[index].more().root = root;
  charged_ += kNarrowingCost;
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
  const SlotLock locked = lock_slot_of(pointer);
  const Word start = read_slot(slots(), slot_of(pointer)).start;
  const Entry* entry = table_.find_live(start);
  return entry != nullptr && entry->kind == Kind::kNarrowed ? entry->detail->root : start;
}

std::shared_ptr<void> Heap::pin(Word start) {
  const SlotLock locked = lock_slot_of(start);
  const Entry* entry = table_.find_live(start);
  const bool is_own = entry != nullptr && (entry->kind == Kind::kAllocation || entry->kind == Kind::kThreadLocal);
  return is_own ? owner_of_block(slot_of(start)) : nullptr;
}

Object Heap::describe(Word pointer) {
  const SlotLock locked = lock_slot_of(pointer);
  const std::uint32_t index = slot_of(pointer);
  if (!table_.has_entry(index)) {
    return {.start = table_.inherited_pointer(index)};
  }
  const Entry& entry = table_[index];
  Object object{entry.kind, entry.state == State::kLive, 0, entry.size, table_.pointer_to(index), nullptr};
  // Once a slot has been round a lap, a pointer near another lap's start is more likely stale than far out of bounds.
  constexpr Word kLap = 2 * kLargestWithinLap;
  constexpr Word kNear = 1 << 16;
  if (const Word offset = pointer - object.start;
      entry.uses >= abi::kSteps && !entry.was_large && offset >= kLap && offset % kLap < kNear) {
    return {.start = object.start};
  }
  if (entry.detail && (entry.kind == Kind::kCopiedLoan || entry.kind == Kind::kFixedLoan)) {
    object.name = entry.detail->element_name;
    object.element_size = entry.detail->element_size;
  }
  return object;
}

Usage Heap::usage() {
  const Lock lock(mutex_);
  return {charged_ - shards_.cached(), table_.quarantined()};
}

Heap::~Heap() {
  for (std::uint32_t index = table_.first_index(); index < table_.end_index(); ++index) {
    const Entry& entry = table_[index];
    if (entry.size_class != kNoBlock && !(entry.detail && entry.detail->keep_alive)) {
      release_memory(block_of(index));
    }
  }
}

}  // namespace cheri_jni::capability
