#include "libcheri-jni/binary/loans/shadow_copies.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary {
namespace {

constexpr Word kChunkSize = 64 << 10;

// Costs, in bytes compared. A chunk that is touched again soon after it dozed is allowed twice as much the next time.
constexpr std::int64_t kCostOfWaking = 1 << 20;
constexpr std::int64_t kLargestAllowance = 32 * kCostOfWaking;
constexpr std::int64_t kLeastCostOfCarrying = 2048;
constexpr std::uint64_t kSoon = 16;  // Crossings.

// Beyond this, a chunk that dozes gives its pages back.
constexpr std::uint64_t kMostResidentBytes = std::uint64_t{256} << 20;

}  // namespace

ShadowCopies::Awake::Awake(ShadowCopy& shadow, Word address, Word end_address)
    : end(end_address),
      chunk(*shadow.loan, shadow.original, shadow.loan->offset_of_shadow(address),
            shadow.loan->offset_of_shadow(end) - shadow.loan->offset_of_shadow(address)),
      habit(shadow.habits[address]) {}

// The sandbox chooses the slots. As none overlap, a shadow copy's chunks are exactly those in its range.
Word ShadowCopies::add(std::shared_ptr<Loan> loan, std::byte* original, std::shared_ptr<void> keep_alive) {
  const Word pointer = loan->shadow_pointer();
  const Word end = loan->shadow_end();
  const Word first_page = loan->shadow_begin();
  const std::lock_guard lock(mutex_);
  if (const auto next = copies_.upper_bound(first_page); next != copies_.end() && next->second.first_page < end) {
    throw broken_protocol("it put two loans in one place");
  }
  copies_.emplace(end, ShadowCopy{std::move(loan), original, std::move(keep_alive), first_page, {}});
  has_any_ = true;
  return pointer;
}

void ShadowCopies::remove(Word pointer) {
  decltype(copies_)::node_type removed;  // Outlives the lock.
  const std::lock_guard lock(mutex_);
  const auto found = copies_.upper_bound(pointer);
  if (found != copies_.end() && found->second.loan->shadow_pointer() == pointer) {
    const auto awake =
        std::ranges::subrange(awake_.lower_bound(found->second.first_page), awake_.lower_bound(found->first));
    if (!awake.empty()) {
      ended_awake_.emplace_back(found->second.first_page, found->first);
      any_drowsy_ = true;
    }
    for (const auto& [address, each] : awake) {
      bytes_awake_ -= each.chunk.size();
    }
    for (const auto& [address, habit] : found->second.habits) {
      bytes_resident_ -= habit.resident;
    }
    awake_.erase(awake.begin(), awake.end());
    removed = copies_.extract(found);
    has_any_ = !copies_.empty() || !ended_awake_.empty();
  }
}

ActivePages ShadowCopies::wake(Word hostile_address, Word hostile_size, bool is_write) {
  const std::lock_guard lock(mutex_);
  const auto found = copies_.upper_bound(hostile_address);
  if (found == copies_.end() || hostile_address < found->second.first_page) {
    return {};
  }
  auto& [end, shadow] = *found;
  const bool writable = shadow.loan->terms().writable;
  if (is_write && !writable) {
    return {};
  }
  // The last chunk takes the remainder, so that a canary's page is not one by itself.
  const Word last_chunk = std::max<Word>((end - shadow.first_page) / kChunkSize, 1) - 1;
  const auto chunk_of = [&](Word address) { return std::min((address - shadow.first_page) / kChunkSize, last_chunk); };
  const auto start_of = [&](Word chunk) { return chunk > last_chunk ? end : shadow.first_page + chunk * kChunkSize; };
  const Word first = chunk_of(hostile_address);
  const Word last = chunk_of(hostile_address + std::clamp<Word>(hostile_size, 1, end - hostile_address) - 1);
  for (Word chunk = first; chunk <= last; ++chunk) {
    activate_chunk(shadow, start_of(chunk), start_of(chunk + 1));
  }
  return {start_of(first), start_of(last + 1) - start_of(first), writable};
}

void ShadowCopies::activate_chunk(ShadowCopy& shadow, Word address, Word end) {
  // The fork server cannot see the JVM's own copies of these.
  if (bytes_awake_ > memory_limit_) {
    throw Fault(Reason::kLimitExceeded, text("the parts of direct buffers that are in use pass the memory limit of ",
                                             memory_limit_, " bytes. To allow it, raise memory="));
  }
  const auto [entry, is_new] = awake_.try_emplace(address, shadow, address, end);
  Awake& awake = entry->second;
  Habit& habit = awake.habit;
  bytes_awake_ += is_new ? awake.chunk.size() : 0;
  bytes_resident_ += awake.chunk.size() - std::exchange(habit.resident, awake.chunk.size());
  const bool is_soon = crossings_ - habit.dozed_at <= kSoon;
  habit.allowance = std::clamp(is_soon ? 2 * habit.allowance : 0, kCostOfWaking, kLargestAllowance);
  awake.credit = habit.allowance;
  awake.dozer = 0;
}

void ShadowCopies::sync_to_guest() { sync_all(&Chunk::sync_to_guest); }

void ShadowCopies::sync_all(void (Chunk::*carry)()) {
  const std::lock_guard lock(mutex_);
  ++crossings_;
  for (auto& [address, awake] : awake_) {
    (awake.chunk.*carry)();
    awake.credit -= std::max(static_cast<std::int64_t>(awake.chunk.size()), kLeastCostOfCarrying);
    if (awake.credit < 0) {
      any_drowsy_.store(true, std::memory_order_relaxed);
    }
  }
}

// A chunk is dropped only if no wake-up came after it was chosen. The sandbox finishes each wake-up before it protects
// anything, so the chunk is inaccessible by then, and its last changes can be carried.
void ShadowCopies::doze(const std::function<bool(Word, Word, bool)>& protect) {
  if (!any_drowsy_.load(std::memory_order_relaxed)) {
    return;
  }
  std::vector<std::pair<Word, Word>> ranges;
  std::unique_lock lock(mutex_);
  any_drowsy_ = false;
  const std::uint64_t dozer = ++dozes_;
  for (auto& [address, awake] : awake_) {
    if (awake.credit < 0 && awake.dozer == 0) {
      awake.dozer = dozer;
      if (ranges.empty() || ranges.back().second != address) {
        ranges.emplace_back(address, address);
      }
      ranges.back().second = awake.end;
    }
  }
  const std::vector<std::pair<Word, Word>> ended = std::exchange(ended_awake_, {});
  has_any_ = !copies_.empty();
  lock.unlock();
  for (const auto& [address, end] : ended) {
    protect(address, end - address, true);
  }
  for (const auto& [address, end] : ranges) {
    finish_dozing(address, end, dozer, protect(address, end - address, false));
  }
}

void ShadowCopies::finish_dozing(Word address, Word end, std::uint64_t dozer, bool is_protected) {
  const std::lock_guard lock(mutex_);
  for (auto next = awake_.lower_bound(address); next != awake_.end() && next->first < end;) {
    const auto current = next++;
    Awake& awake = current->second;
    if (awake.dozer == dozer && is_protected) {
      awake.chunk.sync_to_host();
      awake.habit.dozed_at = crossings_;
      bytes_awake_ -= awake.chunk.size();
      if (bytes_resident_ > std::min(kMostResidentBytes, memory_limit_ / 8)) {
        awake.chunk.discard_copy();
        bytes_resident_ -= std::exchange(awake.habit.resident, 0);
      }
      awake_.erase(current);
    } else if (awake.dozer == dozer) {
      awake.credit = awake.habit.allowance;
      awake.dozer = 0;
    }
  }
}

}  // namespace cheri_jni::binary
