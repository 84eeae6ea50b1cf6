// Places in the sandbox's heap for what it is lent.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "libcheri-jni/binary/region/shared_region.h"

namespace cheri_jni::binary {

// What the sandbox may do at a slot's address. It reaches a paged one only as a shadow copy.
enum class SlotUse : std::uint8_t { kReading, kWriting, kPaging };

// Whole pages that the sandbox has mapped with the right protection, with a guard after them.
struct Slot {
  Word address;
  SharedBytes bytes;
  SlotUse use;
};

// As CHERI_JNI_MAP_LOAN.
using SlotMapper = std::function<GuestPointer(std::size_t size, unsigned protection, bool guarded)>;

// Mapping a slot takes a round trip, so slots are used again, by size. The pool lives until the instance and its last
// loan are gone, and then shrinks the region. Thread-safe.
class SlotPool {
 public:
  SlotPool(std::shared_ptr<SharedRegion> region, std::uint64_t memory_limit);
  SlotPool(const SlotPool&) = delete;
  SlotPool& operator=(const SlotPool&) = delete;
  ~SlotPool();

  // The caller touches only the last `size` bytes. Throws Fault.
  Slot take(std::size_t size, SlotUse use, const SlotMapper& map);

  // Has all of a slot that was taken for `size` bytes count as lent, unless too much is kept in that way already.
  [[nodiscard]] bool keep(const Slot& slot, std::size_t size);

  void give_back(const Slot& slot, std::size_t size, bool was_kept) noexcept;

  static std::size_t capacity_for(std::size_t size) {
    return std::bit_ceil(std::max<std::size_t>(size, CHERI_JNI_PAGE));
  }

 private:
  struct Spare {
    Slot slot;
    std::size_t touched;  // Bytes at its end that may be in memory.
  };
  std::vector<Spare>& spares(std::size_t capacity, SlotUse use);
  Slot map_slot(std::size_t capacity, SlotUse use, bool guarded, const SlotMapper& map);

  const std::shared_ptr<SharedRegion> region_;
  const std::uint64_t memory_limit_;
  std::mutex mutex_;
  std::array<std::array<std::vector<Spare>, 64>, 3> spares_;
  std::uint64_t bytes_lent_ = 0;
  std::uint64_t bytes_kept_ = 0;  // Of those.
  std::uint64_t bytes_spare_ = 0;
  std::size_t slots_mapped_ = 0;
};

}  // namespace cheri_jni::binary
