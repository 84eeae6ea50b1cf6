#include "libcheri-jni/binary/region/address_allocator.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <random>

#include "libcheri-jni/setup_failure.h"

namespace cheri_jni::binary {
namespace {

constexpr std::uint64_t kHeapGranule = std::uint64_t{CHERI_JNI_PAGE} * CHERI_JNI_PAGE;

// A process that waits for a dead file server cannot die. Its successor starts regardless.
constexpr std::chrono::seconds kLongestDeath{10};

// Threads and allocators reserve far more addresses than they use, and some runtimes reserve a hundred gigabytes. Only
// a program with many instances has to be sparing, unless their addresses are set aside anyway.
std::uint64_t heap_size_for(std::uint64_t memory_limit, bool is_windowed, bool has_own_addresses) {
  constexpr std::uint64_t kAmple = CHERI_JNI_SPAN / 4;
  const std::uint64_t limit = std::min(memory_limit, std::uint64_t{1} << 40);
  const std::uint64_t least = (2 * limit + 32 * CHERI_JNI_GIB) / kHeapGranule * kHeapGranule;
  const bool is_sparing = !has_own_addresses && Reservation::total_size() > 8 * CHERI_JNI_SPAN;
  return is_windowed ? kAmple : std::max(least, is_sparing ? 0 : kAmple);
}

// Translated code goes by an address's low 32 bits, so a heap starts where those of a wrong pointer seldom are. Text
// gives 0x20 to 0x7e in the top byte. malloc's mangled pointers are near multiples of 128 MiB. And each of a program's
// first sandboxes has a place of its own.
Word next_start() {
  constexpr std::array<Word, 4> kStarts = {0x8400'0000, 0xac00'0000, 0x9400'0000, 0x7400'0000};
  static std::atomic<std::size_t> turn = 0;
  return kStarts[turn++ % kStarts.size()];
}

}  // namespace

AddressAllocator::AddressAllocator(std::shared_ptr<LastingRegion> lasting)
    : lasting_(lasting != nullptr ? std::move(lasting) : std::make_shared<LastingRegion>()) {
  const Word start = next_start();
  own_ = {lasting_->heaps(), lasting_->origin() + start, lasting_->origin() + start};
  const Word spans = (CHERI_JNI_SHADOWS - CHERI_JNI_HEAPS) / CHERI_JNI_SPAN / 4;
  const Word first = CHERI_JNI_HEAPS + std::random_device()() % spans * CHERI_JNI_SPAN + start;
  anywhere_ = {{CHERI_JNI_HEAPS + CHERI_JNI_FIRST_HEAP, CHERI_JNI_SHADOWS}, first, first};
}

// Where another has the addresses, a windowed heap tries the same offset in the next span.
std::shared_ptr<Reservation> AddressAllocator::advance(Course& course, Word size, bool is_windowed,
                                                       const Reserve& reserve) {
  for (Word address : {course.next, course.range.begin}) {
    for (; course.range.contains(address, size); address += is_windowed ? CHERI_JNI_SPAN : size) {
      if (is_windowed && address % CHERI_JNI_SPAN + size > CHERI_JNI_HIGH_LOANS) {
        address = round_down(address, CHERI_JNI_SPAN) + CHERI_JNI_FIRST_HEAP;
      } else if (std::shared_ptr<Reservation> heap = reserve({address, address + size})) {
        const bool is_first = course.next == course.first && !course.has_wrapped;
        course.has_wrapped = course.has_wrapped || (!is_first && address < course.next);
        course.first = is_first ? address : course.first;
        course.next = address + size;
        return heap;
      } else if (errno != EEXIST) {
        return nullptr;
      }
    }
  }
  errno = ENOMEM;
  return nullptr;
}

Placement AddressAllocator::place_heap(const std::string& sandbox, const Limits& limits, bool is_windowed) {
  std::unique_lock lock(mutex_);
  died_.wait_for(lock, kLongestDeath, [&] { return dying_ == 0; });
  const Word size = heap_size_for(limits.memory, is_windowed, !own_.range.is_empty());
  const Course* course = &own_;
  std::shared_ptr<Reservation> heap =
      advance(own_, size, false, std::bind_front(&LastingRegion::reserve_heap, lasting_.get()));
  if (heap == nullptr) {
    course = &anywhere_;
    heap = advance(anywhere_, size, is_windowed, Reservation::make);
  }
  if (heap == nullptr) {
    fail_setup("cannot start a sandbox: reserving addresses for its memory");
  }
  if (!is_windowed) {
    // Page tables outlast the pages, and take about a five-hundredth of the addresses.
    lasting_->loans().prefer_high_addresses(32 * std::min<Word>(limits.memory, 128 * CHERI_JNI_MIB));
  }
  const Range stale = course->has_wrapped ? course->range : Range{course->first, heap->range().begin};
  const Range stale_loans = stale.is_empty() ? Range{} : lasting_->loans().recent_addresses();
  const cheri_jni_layout layout{.heap = heap->range().begin,
                                .heap_size = size,
                                .origin = lasting_->origin(),
                                .pool_size = lasting_->seal_pool(sandbox, limits.memory),
                                .stale_begin = stale.begin,
                                .stale_end = stale.end,
                                .stale_loans_begin = stale_loans.begin,
                                .stale_loans_end = stale_loans.end,
                                .stack_size = limits.stack,
                                .output_is_terminal = isatty(STDOUT_FILENO) != 0};
  return {sandbox, layout, std::move(heap), lasting_};
}

void AddressAllocator::begin_dying() {
  const std::lock_guard lock(mutex_);
  ++dying_;
}

// By understating what it used, a sandbox could confuse its own successor and no one else.
void AddressAllocator::finish_dying(const cheri_jni_layout& layout, Word heap_kept) {
  lasting_->clean_pool();
  const std::lock_guard lock(mutex_);
  for (Course* course : {&own_, &anywhere_}) {
    if (course->next == layout.heap + layout.heap_size) {
      course->next = layout.heap + heap_kept;
    }
  }
  --dying_;
  died_.notify_all();
}

}  // namespace cheri_jni::binary
