#include "libcheri-jni/binary/region/reservation.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <atomic>
#include <cerrno>

#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni::binary {
namespace {

std::atomic<Word> reserved_size = 0;
std::mutex reserved_mutex;
[[clang::no_destroy]] RangeMap<Word> reserved;  // Each one's begin, which keeps neighbours apart.

// Not through the C library, in whose place a sanitizer would choose another address.
void* map_pages(Word address, Word size, int flags, int file, Word offset) {
  auto* pages = reinterpret_cast<void*>(
      syscall(SYS_mmap, address, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file, offset));
  if (pages != MAP_FAILED) {
    madvise(pages, size, MADV_DONTDUMP);  // A core dump of the JVM would fill in every hole.
    madvise(pages, size, MADV_DONTFORK);
  }
  return pages;
}

// Under strict overcommit or RLIMIT_DATA, untouched anonymous pages count in full. A file's do not.
void* map_zero_pages(Word address, Word size) {
  void* pages = map_pages(address, size, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages != MAP_FAILED || errno != ENOMEM) {
    return pages;
  }
  const Descriptor file(memfd_create("cheri-jni-zeros", MFD_CLOEXEC));
  return file.is_open() && ftruncate(file.get(), static_cast<off_t>(size)) == 0
             ? map_pages(address, size, MAP_SHARED, file.get(), 0)
             : MAP_FAILED;
}

bool remap(void* pages, Word old_size, Range range) {
  return syscall(SYS_mremap, pages, old_size, range.size(), MREMAP_MAYMOVE | MREMAP_FIXED, range.begin) != -1;
}

// MAP_FIXED would do, but for the hole that it leaves when the file or the accounting refuses.
bool move_into(Range range, void* pages) {
  if (pages == MAP_FAILED) {
    return false;
  }
  const bool is_moved = remap(pages, range.size(), range);
  if (!is_moved) {
    munmap(pages, range.size());
  }
  return is_moved;
}

}  // namespace

// MAP_FIXED_NOREPLACE would do, but Linux 4.18 let it replace part of a mapping, and gVisor long ignored it.
bool is_as_asked(void* pages, Range range) {
  if (pages != MAP_FAILED && reinterpret_cast<Word>(pages) != range.begin) {
    munmap(pages, range.size());
    errno = EEXIST;
  }
  return reinterpret_cast<Word>(pages) == range.begin;
}

bool map_zeros(Range range) { return move_into(range, map_zero_pages(0, range.size())); }

bool map_file(Range range, int sharing, int file, Word offset) {
  return move_into(range, map_pages(0, range.size(), sharing, file, offset));
}

// An old size of zero asks for a second mapping of the same pages.
bool map_again(Range range, void* shared_mapping) { return remap(shared_mapping, 0, range); }

std::shared_ptr<Reservation> Reservation::make(Range range) {
  if (!is_as_asked(map_zero_pages(range.begin, range.size()), range)) {
    return nullptr;
  }
  auto made = std::make_shared<Reservation>(range, nullptr);
  const std::lock_guard lock(reserved_mutex);
  reserved.assign(range, range.begin);
  reserved_size += range.size();
  return made;
}

Word Reservation::total_size() { return reserved_size; }

Range Reservation::range_around(Word address) {
  const std::lock_guard lock(reserved_mutex);
  const auto* found = reserved.find(address);
  return found == nullptr ? Range{} : found->range;
}

std::shared_ptr<Reservation> Reservation::make_part(Range range) {
  const std::lock_guard lock(mutex_);
  if (!range_.contains(range.begin, range.size()) || !parts_.overlapping(range).empty()) {
    errno = EEXIST;
    return nullptr;
  }
  parts_.assign(range, true);
  return std::make_shared<Reservation>(range, shared_from_this());
}

void Reservation::shrink(Word size) {
  const Range rest{range_.begin + size, range_.end};
  if (rest.is_empty()) {
    return;
  }
  range_.end = rest.begin;
  if (whole_ == nullptr) {
    {
      const std::lock_guard lock(reserved_mutex);
      reserved.erase(rest);
      reserved_size -= rest.size();
    }
    syscall(SYS_munmap, rest.begin, rest.size());
  } else if (map_zeros(rest)) {
    const std::lock_guard lock(whole_->mutex_);
    whole_->parts_.erase(rest);
  }
}

}  // namespace cheri_jni::binary
