#include "libcheri-jni/binary/region/pool.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "libcheri-jni/abi/process_memory.h"
#include "libcheri-jni/binary/region/reservation.h"
#include "libcheri-jni/setup_failure.h"

namespace cheri_jni::binary {
namespace {

constexpr Word kPoolAlignment = alignof(std::max_align_t);

// Shared pages cost much to give back and take again, so that waits until this much has been freed and not used again.
constexpr Word kMostIdlePoolBytes = 64 * CHERI_JNI_MIB;

void discard_whole_pages(Range range) {
  const Range pages{round_up(range.begin, CHERI_JNI_PAGE), round_down(range.end, CHERI_JNI_PAGE)};
  if (!pages.is_empty()) {
    madvise(reinterpret_cast<void*>(pages.begin), pages.size(), MADV_REMOVE);
  }
}

}  // namespace

Pool::Pool(Word origin)
    : origin_(origin),
      file_(memfd_create("cheri-jni-pool", MFD_CLOEXEC | MFD_ALLOW_SEALING)),
      low_{origin + CHERI_JNI_LOW_POOL, origin + CHERI_JNI_LOW_POOL + CHERI_JNI_LOW_POOL_SIZE},
      high_{origin - CHERI_JNI_HIGH_POOL_BELOW, origin - CHERI_JNI_LOW_POOL} {
  if (!file_.is_open() || ftruncate(file_.get(), static_cast<off_t>(low_.size() + high_.size())) != 0 ||
      !map_file(low_, MAP_SHARED, file_.get(), 0) || !map_file(high_, MAP_SHARED, file_.get(), low_.size())) {
    fail_setup("cannot make the memory that a sandbox shares with its Java code");
  }
  add_free(low_);
  add_free(high_);
}

Range Pool::range() const {
  return {origin_ - CHERI_JNI_HIGH_POOL_BELOW, origin_ + CHERI_JNI_LOW_POOL + CHERI_JNI_LOW_POOL_SIZE};
}

void Pool::add_free(Range range) {
  for (const Word neighbour : {range.begin - 1, range.end}) {
    if (const auto* found = free_.find(neighbour)) {
      free_by_size_.erase({found->range.size(), found->range.begin});
      range = {std::min(range.begin, found->range.begin), std::max(range.end, found->range.end)};
    }
  }
  free_.assign(range, true);
  free_by_size_.emplace(range.size(), range.begin);
}

// The range lies within one that is free.
void Pool::remove_free(Range range) {
  const Range whole = free_.find(range.begin)->range;
  free_by_size_.erase({whole.size(), whole.begin});
  free_.erase(range);
  for (const Range rest : {Range{whole.begin, range.begin}, Range{range.end, whole.end}}) {
    if (!rest.is_empty()) {
      free_by_size_.emplace(rest.size(), rest.begin);
    }
  }
}

Word Pool::allocate(Word size) {
  size = round_up(std::clamp<Word>(size, 1, CHERI_JNI_SPAN), kPoolAlignment);
  const std::lock_guard lock(mutex_);
  const auto best = free_by_size_.lower_bound({size, 0});
  if (best == free_by_size_.end() || bytes_allocated_ + size > limit_) {
    return 0;
  }
  const Word address = best->second;
  allocated_.emplace(address, size);
  remove_free({address, address + size});
  bytes_allocated_ += size;
  bytes_freed_ -= std::min(bytes_freed_, size);
  return address;
}

void Pool::free(Word address) {
  std::unique_lock lock(mutex_);
  const auto block = allocated_.extract(address);
  if (block.empty()) {
    return;
  }
  add_free({address, address + block.mapped()});
  bytes_allocated_ -= block.mapped();
  bytes_freed_ += block.mapped();
  if (bytes_freed_ > kMostIdlePoolBytes) {
    lock.unlock();
    discard_unallocated();
  }
}

bool Pool::is_allocated(Word address) {
  const std::lock_guard lock(mutex_);
  return allocated_.contains(address);
}

// The guest can touch all of the file, so the file's size is what holds it to the limit. The high part alone has room
// for the limit, as one allocation cannot span both.
Word Pool::seal(Word limit) {
  const std::lock_guard lock(mutex_);
  if (is_sealed_) {
    return low_.size() + high_.size();
  }
  const auto cut = [&](Range& part, Word wanted) {
    const auto* last = free_.find(part.end - 1);
    const Word used = (last != nullptr ? last->range.begin : part.end) - part.begin;
    const Range rest{part.begin + round_up(std::clamp(wanted, used, part.size()), CHERI_JNI_PAGE), part.end};
    if (!rest.is_empty()) {
      if (!map_zeros(rest)) {
        fail_setup("cannot start a sandbox: limiting the memory that it shares with its Java code");
      }
      remove_free(rest);
      part.end = rest.begin;
    }
  };
  if (!high_.is_empty()) {
    cut(high_, limit > CHERI_JNI_LOW_POOL_SIZE ? limit : 0);
  }
  if (high_.is_empty()) {
    cut(low_, limit);
  }
  if (ftruncate(file_.get(), static_cast<off_t>(low_.size() + high_.size())) != 0 ||
      fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    fail_setup("cannot start a sandbox: sealing the memory that it shares with its Java code");
  }
  limit_ = limit;
  is_sealed_ = true;
  return low_.size() + high_.size();
}

bool Pool::is_shared(Word address, Word size) {
  const std::lock_guard lock(mutex_);
  return low_.contains(address, size) || high_.contains(address, size);
}

void Pool::discard_unallocated() {
  const std::lock_guard lock(mutex_);
  bytes_freed_ = 0;
  for (auto next = free_by_size_.lower_bound({CHERI_JNI_PAGE, 0}); next != free_by_size_.end(); ++next) {
    discard_whole_pages({next->second, next->second + next->first});
  }
}

}  // namespace cheri_jni::binary
