// The part of a binary sandbox's region that outlives its instances, and the Java half's way to all of the region.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "libcheri-jni/binary/region/loan_table.h"
#include "libcheri-jni/binary/region/pool.h"
#include "libcheri-jni/binary/region/reservation.h"
#include "libcheri-jni/binary/region/running_instance.h"
#include "libcheri-jni/support/once.h"

namespace cheri_jni::binary {

// One for each sandbox, which need not exist yet. While it lives, its pool and all the addresses that `heap_bounds`
// has ever given stay mapped, and are this sandbox's alone. So an access that was checked just before a restart is
// harmless. Thread-safe.
class LastingRegion : public std::enable_shared_from_this<LastingRegion> {
 public:
  // There are addresses for about 70. Throws SetupError.
  static std::shared_ptr<LastingRegion> create();

  // For a sandbox with no Java half: it has only loans, and reserves nothing.
  LastingRegion() : LastingRegion(0, nullptr) {}
  LastingRegion(Word origin, std::shared_ptr<Reservation> addresses);

  // Java may access these two ranges directly. The first never changes.
  [[nodiscard]] Range pool() const { return pool_ ? pool_->range() : Range{}; }

  // Two words: the begin and the end. They are empty until an instance's heap is first accessed as below, and may be
  // emptied at any time. Any mix of old and new words is safe.
  [[nodiscard]] const std::atomic<Word>* heap_bounds() const { return heap_bounds_.data(); }

  // For any other address: of a loan, or of the running instance. These throw a Fault that spares the instance if the
  // sandbox has no such memory.
  void read(Word address, std::span<std::byte> to);

  // The same, for writing and wherever else a copy will not do. For a loan, this is the lent buffer's own memory.
  struct Place {
    std::byte* address;
    bool writable;
    std::shared_ptr<void> keep_alive;
  };
  Place locate(Word address, std::size_t size, bool is_write);

  // Memory in the pool, which is freed with the last copy of the pointer. Null if there is no room.
  std::shared_ptr<std::byte> allocate(std::size_t size);
  [[nodiscard]] bool owns(Word address) { return pool_ && pool_->is_allocated(address); }
  [[nodiscard]] bool has_had_instance() const { return loans_.newest_holder() != LoanTable::kJavaHalf; }
  void log_full_pool(std::size_t size);

  // Whether the range lies in the pool, and the guest has it.
  [[nodiscard]] bool is_in_pool(Word address, std::size_t size) {
    return pool().contains(address) && pool_->is_shared(address, size);
  }

  // Whether it lies there, or in the heap of the running instance.
  [[nodiscard]] bool has(Word address, std::size_t size);

  [[nodiscard]] LoanTable& loans() { return loans_; }

  // The JVM has no memory at a loan's address. This makes an unchecked access there an error, and not a crash.
  void guard_loan_addresses();

  // The rest is for the engine.
  [[nodiscard]] Word origin() const { return origin_; }
  [[nodiscard]] Range heaps() const;
  std::shared_ptr<Reservation> reserve_heap(Range heap) { return addresses_->make_part(heap); }

  // Gives the size of the pool's file, or 0 if there is no pool. Throws SetupError.
  Word seal_pool(std::string_view sandbox, Word limit);
  [[nodiscard]] int pool_file() const { return pool_ ? pool_->file() : -1; }

  // A new instance takes the place of the last.
  void attach(const std::shared_ptr<RunningInstance>& instance, Range heap);
  void detach(const RunningInstance& instance);

  // What Java can see of that heap has changed, and must be asked for again.
  void forget_exposure(Range heap);

  // After an instance's death.
  void clean_pool();

 private:
  std::optional<Place> locate_in_jvm(Word address, std::size_t size, bool is_write);
  void ask_instance(Word address, std::size_t size, bool is_write, const std::function<void(Guest&)>& action);
  void expose_heap(RunningInstance& instance);
  void empty_bounds();
  void widen();
  void reach_pool(Word size);

  const Word origin_;
  const std::shared_ptr<Reservation> addresses_;
  const std::unique_ptr<Pool> pool_;
  LoanTable loans_;
  std::array<std::atomic<Word>, 2> heap_bounds_{};
  std::atomic<bool> is_wide_ = false;
  std::atomic<Word> pool_reached_ = 0;  // What the running instance has been told of `pool_wanted_`.
  Once is_guarded_;
  std::shared_ptr<std::byte> loan_guard_;

  std::mutex mutex_;
  std::weak_ptr<RunningInstance> instance_;
  const RunningInstance* attached_ = nullptr;  // The same, to compare.
  Range heap_;
  Word pool_wanted_ = 0;
  bool is_exposed_ = false;
  std::uint64_t exposure_changes_ = 0;
  std::string full_pool_message_;
};

}  // namespace cheri_jni::binary
