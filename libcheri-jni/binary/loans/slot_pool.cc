#include "libcheri-jni/binary/loans/slot_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary {
namespace {

// Each guard costs two of the 65,530 mappings that a process may have. Later slots have only their canaries.
constexpr std::size_t kMostGuardedSlots = 8192;

constexpr std::uint64_t kMostSpareBytes = std::uint64_t{64} << 20;

// Lending more takes so long that a lock or two makes no difference.
constexpr std::size_t kLargestKeptSlot = 256 << 10;
constexpr std::uint64_t kMostKeptBytes = std::uint64_t{32} << 20;

}  // namespace

SlotPool::SlotPool(std::shared_ptr<SharedRegion> region, std::uint64_t memory_limit)
    : region_(std::move(region)), memory_limit_(std::min(memory_limit, region_->layout().heap_size)) {}

SlotPool::~SlotPool() { region_->shrink_to_exports(); }

std::vector<SlotPool::Spare>& SlotPool::spares(std::size_t capacity, SlotUse use) {
  return spares_[static_cast<std::size_t>(use)][std::countr_zero(capacity)];
}

Slot SlotPool::take(std::size_t size, SlotUse use, const SlotMapper& map) {
  std::unique_lock lock(mutex_);
  if (size > memory_limit_ - bytes_lent_) {
    throw Fault(Reason::kLimitExceeded, text("borrowing ", size, " more bytes would pass the memory limit of ",
                                             memory_limit_, " bytes. To allow it, raise memory="));
  }
  bytes_lent_ += size;
  const std::size_t capacity = capacity_for(size);
  if (std::vector<Spare>& ready = spares(capacity, use); !ready.empty()) {
    const Spare spare = ready.back();
    ready.pop_back();
    bytes_spare_ -= spare.touched;
    return spare.slot;
  }
  const bool guarded = ++slots_mapped_ <= kMostGuardedSlots;
  lock.unlock();
  return map_slot(capacity, use, guarded, map);
}

Slot SlotPool::map_slot(std::size_t capacity, SlotUse use, bool guarded, const SlotMapper& map) {
  const unsigned protection =
      use == SlotUse::kPaging ? PROT_NONE : PROT_READ | (use == SlotUse::kWriting ? PROT_WRITE : 0);
  const GuestPointer address = map(capacity, protection, guarded);
  if (address.is_null()) {
    throw Fault(Reason::kLimitExceeded, text("the process has no room for a loan of up to ", capacity, " bytes"));
  }
  // A slot that overlaps another, or the library's data, spoils only what the sandbox could spoil anyway.
  const std::optional<SharedBytes> bytes = region_->find(address, capacity);
  if (!bytes || address.unchecked() % CHERI_JNI_PAGE != 0) {
    throw broken_protocol("it put a loan outside its heap");
  }
  return {address.unchecked(), *bytes, use};
}

bool SlotPool::keep(const Slot& slot, std::size_t size) {
  const std::size_t capacity = slot.bytes.size();
  if (capacity > kLargestKeptSlot) {
    return false;
  }
  const std::lock_guard lock(mutex_);
  if (bytes_kept_ + capacity > std::min(kMostKeptBytes, memory_limit_ / 256) ||
      capacity - size > memory_limit_ - bytes_lent_) {
    return false;
  }
  bytes_kept_ += capacity;
  bytes_lent_ += capacity - size;
  return true;
}

void SlotPool::give_back(const Slot& slot, std::size_t size, bool was_kept) noexcept {
  std::unique_lock lock(mutex_);
  if (was_kept) {
    size = slot.bytes.size();
    bytes_kept_ -= size;
  }
  bytes_lent_ -= size;
  if (bytes_spare_ + size > std::min(kMostSpareBytes, memory_limit_ / 8)) {
    lock.unlock();
    SharedRegion::discard(slot.bytes);
    size = 0;
    lock.lock();
  }
  bytes_spare_ += size;
  spares(slot.bytes.size(), slot.use).push_back({slot, size});
}

}  // namespace cheri_jni::binary
