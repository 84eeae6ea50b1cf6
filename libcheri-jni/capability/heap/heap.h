// The objects that an instance's threads share, other than its globals: heap blocks, loans and narrowed pointers.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "libcheri-jni/capability/heap/instance_table.h"
#include "libcheri-jni/capability/heap/shards.h"
#include "libcheri-jni/capability/heap/spin_lock.h"
#include "libcheri-jni/capability/threads/thread.h"
#include "libcheri-jni/compartment.h"

namespace cheri_jni::capability {

class Mentions;

// Thread-safe. Whatever takes a slot or memory throws Shortage, having changed nothing that matters.
//
// A block that is live or cached belongs to a shard, whose lock guards its entry and its slot. So threads that allocate
// and free take only their own shards' locks. `mutex_` guards all else, and is taken after a shard's lock. A slot
// passes between the two only with both held. A slot is taken only with both too, which keeps the entries from moving
// under whoever has either; and once there are several shards, they do not move at all.
class Heap {
 public:
  Heap(const StopFlags& instance, const abi::PointerFormat& format, std::uint32_t first_index, std::uint64_t limit);
  ~Heap();

  // Before any other use. Throws Shortage if the globals alone pass the limit.
  void charge_globals(std::uint64_t size);
  void inherit(Heap& predecessor, bool is_running);
  [[nodiscard]] bool is_lost(Word pointer) const { return table_.is_lost(pointer); }

  [[nodiscard]] std::span<abi::Slot> slots() const { return table_.slots(); }

  // How many slots have been used so far.
  [[nodiscard]] std::uint32_t end_index() const { return table_.end_index(); }

  // Sizes are at most abi::kMaximumObjectSize. A block that is not zeroed may hold what this instance left in it.
  Word allocate(std::size_t size, Kind kind, bool zeroed);

  // These do nothing, and say so, unless `pointer` starts a live object of the right kind.
  bool free(Word pointer, Kind kind);
  std::optional<Word> reallocate(Word pointer, std::size_t size);

  // Gives the calling thread another shard, as happens whenever it finds its own busy.
  void change_shard();

  // As in Guest and Instance.
  SharedMemory lend_copy(const LoanTerms& terms);
  Word lend_fixed(std::byte* address, const LoanTerms& terms, const std::shared_ptr<void>& keep_alive);
  void end_loan(Word pointer);

  // For a loan from `lend_fixed`; does nothing for any other pointer. No scan sees the pointers that are kept there.
  void let_hold_pointers(Word pointer);

  // A pointer to `length` bytes at `pointer` that ends with its object. Nothing if that range is not live.
  std::optional<Word> narrow(Word pointer, std::size_t length, Permissions permissions);

  // The start of the object that `pointer` is into, looking through narrowing.
  Word root_of(Word pointer);

  // Keeps a block out of anyone else's hands. Null unless `start` starts one that is live and is not a loan.
  std::shared_ptr<void> pin(Word start);

  // Counts `size` against the limit while `memory` has an owner.
  void charge_while_held(const std::shared_ptr<void>& memory, std::uint64_t size);

  [[nodiscard]] Object describe(Word pointer);

  // Gives back what no thread can reach any more. Says whether nothing is left waiting.
  bool reclaim();

  // Retires all cached blocks, then reclaims.
  bool trim();

  // While the instance's threads are stopped, and `mentions` has all but the heap: adds that, and releases quarantined
  // slots that nothing mentions. Narrowed pointers that nothing mentions end only if `is_desperate`, as C may hide one.
  void scan(Mentions& mentions, bool is_desperate);
  [[nodiscard]] bool wants_scan() const { return wants_scan_.load(std::memory_order_relaxed); }

  // With no call in progress: ends every object, and zeroes the blocks that it keeps.
  void recycle();

  [[nodiscard]] Usage usage();

 private:
  using Entry = InstanceTable::Entry;
  using State = InstanceTable::State;
  using Lock = std::unique_lock<SpinLock>;
  using Garbage = std::vector<std::shared_ptr<void>>;  // To drop once the lock is released.

  // Stops all other use of the heap.
  struct WholeLock {
    explicit WholeLock(Heap& heap) : shards(heap.shards_), rest(heap.mutex_) {}
    const std::lock_guard<Shards> shards;
    const std::lock_guard<SpinLock> rest;
  };

  // The lock that guards one slot. `shard` is null if that is `mutex_`.
  struct SlotLock {
    Lock lock;
    Shard* shard;
  };

  struct Held {
    std::weak_ptr<void> memory;
    std::uint64_t size;
  };

  // What a slot costs beyond its block: itself, its entry and the allocator's header. A table never shrinks, so slots
  // beyond the smallest table's go on costing when they are vacant.
  static constexpr std::uint64_t kSlotCost = 80;
  static constexpr std::uint64_t kNarrowingCost = 96;  // Its Detail, and its place in its root's list.
  static constexpr std::uint64_t kMostCached = std::uint64_t{64} << 20;
  static constexpr std::uint64_t kFreedPerCount = 256 << 10;
  static constexpr std::size_t kRetiredPerGracePeriod = 64;
  static constexpr std::uint32_t kQuarantinedPerScan = 4096;
  static constexpr std::uint32_t kEntriesPerQuarantined = 256;

  static bool is_pinned(const Entry& entry) { return entry.detail && entry.detail->keep_alive.use_count() > 1; }
  [[nodiscard]] std::uint32_t slot_of(Word pointer) const { return table_.format().slot_of(pointer); }
  [[nodiscard]] std::span<std::byte> block_of(std::uint32_t index);

  SlotLock lock_own_shard();
  Shard& lock_another_shard();
  SlotLock lock_slot_of(Word pointer);

  // With the lock of a shard, or of the slot, and no other.
  void refill(Shard& shard, std::uint8_t size_class);
  Word issue_block(Shard& shard, std::size_t size, Kind kind, Permissions permissions, bool zeroed);
  const std::shared_ptr<void>& owner_of_block(std::uint32_t index);
  void end_block(SlotLock& locked, std::uint32_t index);  // May unlock it.

  // With the shard's lock, and `mutex_` or not.
  void cache(Shard& shard, std::uint32_t index);

  // With `mutex_`, and the lock of any shard that is concerned.
  void check_room(std::uint64_t size) const;
  std::uint32_t take_slot(std::size_t size, const Shard& shard);
  std::uint32_t take_new_block(Shard& shard, std::uint8_t size_class);
  bool adopt_block(Shard& shard, std::uint8_t size_class);
  std::optional<Word> issue_part(const Shard& shard, Word pointer, std::size_t length, Permissions permissions);
  void mark_dirty(std::uint32_t index);
  Word issue(std::uint32_t index, Kind kind, const Capability& capability);
  void revoke_narrowed(Entry& entry);
  void revoke(std::uint32_t index);
  void retire(std::uint32_t index);
  void retire_cached();
  void vacate(std::uint32_t index, Garbage& garbage);
  void hold(const std::shared_ptr<void>& memory, std::uint64_t size);
  void forget_released();
  void note_retired();

  // With no lock.
  void reclaim_if_due();

  const StopFlags& instance_;
  const std::uint64_t limit_;
  Shards shards_;
  InstanceTable table_;
  alignas(64) SpinLock mutex_;
  std::uint64_t charged_ = 0;
  std::vector<std::uint32_t> dirty_;     // Issued since the last recycling.
  std::vector<std::uint32_t> retired_;   // Waiting for a grace period to begin.
  std::vector<std::uint32_t> in_grace_;  // Waiting for `grace_` to end.
  GracePeriod grace_;
  std::vector<Held> held_;
  std::uint32_t next_scan_at_ = kQuarantinedPerScan;
  alignas(64) std::atomic<bool> wants_reclaiming_ = false;
  std::atomic<bool> wants_scan_ = false;
};

}  // namespace cheri_jni::capability
