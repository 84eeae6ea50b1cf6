#include "libcheri-jni/capability/heap/mentions.h"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "libcheri-jni/arch/processor.h"
#include "libcheri-jni/capability/memory/memory.h"
#include "libcheri-jni/capability/memory/slots.h"

namespace cheri_jni::capability {

Mentions::Mentions(std::span<const Word> candidates, const abi::PointerFormat& format, std::uint32_t slot_count)
    : format_(format), found_(candidates.size()), slots_(slot_count) {
  candidates_.reserve(candidates.size());
  for (const Word word : candidates) {
    candidates_.push_back({word, candidates_.size()});
    filter_.set(format_.slot_of(word) % kFilterSize);
  }
  std::sort(candidates_.begin(), candidates_.end(),
            [](const Candidate& left, const Candidate& right) { return left.word < right.word; });
}

void Mentions::add(Word word) {
  const std::uint32_t slot = format_.slot_of(word);
  if (slot == 0) {
    return;
  }
  if (slot < slots_.size()) {
    slots_[slot] = true;
  }
  if (filter_[slot % kFilterSize]) {
    match(word);
  }
}

void Mentions::match(Word word) {
  // Optimised code keeps pointers that are just outside their objects, where the step differs by one.
  constexpr Word kWidestReach = Word{2} << abi::kStepShift;
  const bool is_exact = is_sealed(word);
  auto candidate = std::lower_bound(candidates_.begin(), candidates_.end(), is_exact ? word : word - kWidestReach,
                                    [](const Candidate& each, Word wanted) { return each.word < wanted; });
  for (; candidate != candidates_.end(); ++candidate) {
    if (is_exact ? candidate->word == word : is_derived(word, candidate->word)) {
      found_[candidate->position] = true;
    } else if (candidate->word > word) {
      return;
    }
  }
}

void Mentions::add_words(std::uintptr_t start, std::uintptr_t end) {
  for (std::uintptr_t address = round_up(start, sizeof(Word)); address + sizeof(Word) <= end; address += sizeof(Word)) {
    add(arch::peek(address));
  }
}

void Mentions::add_memory(std::span<const std::byte> memory) {
  const auto start = reinterpret_cast<std::uintptr_t>(memory.data());
  add_range(start, start + memory.size());
}

// The page map rather than mincore, which calls a page that is swapped out absent. Where the map cannot be read, as in
// a process that is not dumpable, every page counts as touched.
void Mentions::add_range(std::uintptr_t start, std::uintptr_t end) {
  constexpr std::uint64_t kPresentOrSwapped = std::uint64_t{3} << 62;
  if (end < start + kPagedSize) {
    add_words(start, end);
    return;
  }
  if (!page_map_) {
    page_map_.emplace(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
  }
  std::array<std::uint64_t, 512> entries{};
  for (std::uintptr_t page = start / kPageSize; page * kPageSize < end;) {
    if (pread(page_map_->get(), entries.data(), sizeof(entries), static_cast<off_t>(page * sizeof(entries[0]))) !=
        sizeof(entries)) {
      entries.fill(kPresentOrSwapped);
    }
    for (const std::uint64_t entry : entries) {
      if ((entry & kPresentOrSwapped) != 0) {
        add_words(std::max(start, page * kPageSize), std::min(end, (page + 1) * kPageSize));
      }
      ++page;
    }
  }
}

}  // namespace cheri_jni::capability
