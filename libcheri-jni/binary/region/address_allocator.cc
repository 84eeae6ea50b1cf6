#include "libcheri-jni/binary/region/address_allocator.h"

#include <unistd.h>

#include <algorithm>
#include <random>

namespace cheri_jni::binary {
namespace {

constexpr std::uint64_t kHeapGranule = std::uint64_t{CHERI_JNI_PAGE} * CHERI_JNI_PAGE;

// A process that waits for a dead file server cannot die. Its successor starts regardless.
constexpr std::chrono::seconds kLongestDeath{10};

// Threads and allocators reserve far more addresses than they use.
std::uint64_t heap_size_for(std::uint64_t memory_limit) {
  const std::uint64_t limit = std::min(memory_limit, std::uint64_t{1} << 40);
  return (2 * limit + (std::uint64_t{32} << 30)) / kHeapGranule * kHeapGranule;
}

}  // namespace

AddressAllocator::AddressAllocator() {
  std::random_device random;
  const std::uint64_t pages = (CHERI_JNI_SHADOWS - CHERI_JNI_HEAPS) / 4 / CHERI_JNI_PAGE;
  next_heap_ = CHERI_JNI_HEAPS + random() % pages * CHERI_JNI_PAGE;
  stale_begin_ = next_heap_;
}

cheri_jni_layout AddressAllocator::place_heap(const Limits& limits) {
  std::unique_lock lock(mutex_);
  died_.wait_for(lock, kLongestDeath, [&] { return dying_ == 0; });
  const std::uint64_t size = heap_size_for(limits.memory);
  if (next_heap_ + size > CHERI_JNI_SHADOWS) {
    next_heap_ = stale_begin_ = CHERI_JNI_HEAPS;
    has_wrapped_ = true;
  }
  const std::uint64_t heap = next_heap_;
  next_heap_ += size;
  return {heap, size, stale_begin_, has_wrapped_ ? CHERI_JNI_SHADOWS : heap, limits.stack, isatty(STDOUT_FILENO) != 0};
}

void AddressAllocator::begin_dying(const Fault& cause) {
  const std::lock_guard lock(mutex_);
  ++dying_;
  last_ending_ = cause.what();
}

std::string AddressAllocator::last_ending() {
  const std::lock_guard lock(mutex_);
  return last_ending_;
}

// By understating `heap_used`, a sandbox could confuse its own successor and no one else.
void AddressAllocator::finish_dying(const cheri_jni_layout& layout, GuestInteger<std::uint64_t> heap_used) {
  const std::lock_guard lock(mutex_);
  if (next_heap_ == layout.heap + layout.heap_size) {
    const std::uint64_t used = heap_used.between(0, layout.heap_size).value_or(layout.heap_size);
    next_heap_ = layout.heap + (used / kHeapGranule + 1) * kHeapGranule;
  }
  --dying_;
  died_.notify_all();
}

}  // namespace cheri_jni::binary
