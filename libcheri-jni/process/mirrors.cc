#include "libcheri-jni/process/mirrors.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "libcheri-jni/process/channel.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::process {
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

Mirrors::Awake::Awake(Mirror& mirror, Word address, Word end_address)
    : end(end_address),
      chunk(*mirror.loan, mirror.original, mirror.loan->offset_of_mirrored(address),
            mirror.loan->offset_of_mirrored(end) - mirror.loan->offset_of_mirrored(address)),
      habit(mirror.habits[address]) {}

// The sandbox chooses the slots. As none overlap, a mirror's chunks are exactly those in its range.
Word Mirrors::add(std::shared_ptr<Loan> loan, std::byte* original, std::shared_ptr<void> keep_alive) {
  const Word pointer = loan->mirror_pointer();
  const Word end = loan->mirror_end();
  const Word first_page = loan->mirror_begin();
  const std::lock_guard lock(mutex_);
  if (const auto next = mirrors_.upper_bound(first_page); next != mirrors_.end() && next->second.first_page < end) {
    throw broken_protocol("it put two loans in one place");
  }
  mirrors_.emplace(end, Mirror{std::move(loan), original, std::move(keep_alive), first_page, {}});
  has_any_ = true;
  return pointer;
}

void Mirrors::remove(Word pointer) {
  decltype(mirrors_)::node_type removed;  // Outlives the lock.
  const std::lock_guard lock(mutex_);
  const auto found = mirrors_.upper_bound(pointer);
  if (found != mirrors_.end() && found->second.loan->mirror_pointer() == pointer) {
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
    removed = mirrors_.extract(found);
    has_any_ = !mirrors_.empty() || !ended_awake_.empty();
  }
}

AwakePages Mirrors::wake(Word hostile_address, Word hostile_size, bool is_write) {
  const std::lock_guard lock(mutex_);
  const auto found = mirrors_.upper_bound(hostile_address);
  if (found == mirrors_.end() || hostile_address < found->second.first_page) {
    return {};
  }
  auto& [end, mirror] = *found;
  const bool writable = mirror.loan->terms().writable;
  if (is_write && !writable) {
    return {};
  }
  // The last chunk takes the remainder, so that a canary's page is not one by itself.
  const Word last_chunk = std::max<Word>((end - mirror.first_page) / kChunkSize, 1) - 1;
  const auto chunk_of = [&](Word address) { return std::min((address - mirror.first_page) / kChunkSize, last_chunk); };
  const auto start_of = [&](Word chunk) { return chunk > last_chunk ? end : mirror.first_page + chunk * kChunkSize; };
  const Word first = chunk_of(hostile_address);
  const Word last = chunk_of(hostile_address + std::clamp<Word>(hostile_size, 1, end - hostile_address) - 1);
  for (Word chunk = first; chunk <= last; ++chunk) {
    wake_chunk(mirror, start_of(chunk), start_of(chunk + 1));
  }
  return {start_of(first), start_of(last + 1) - start_of(first), writable};
}

void Mirrors::wake_chunk(Mirror& mirror, Word address, Word end) {
  // The warden cannot see the JVM's own copies of these.
  if (bytes_awake_ > memory_limit_) {
    throw Fault(Reason::kLimitExceeded, text("the parts of direct buffers that are in use pass the memory limit of ",
                                             memory_limit_, " bytes. To allow it, raise memory="));
  }
  const auto [entry, is_new] = awake_.try_emplace(address, mirror, address, end);
  Awake& awake = entry->second;
  Habit& habit = awake.habit;
  bytes_awake_ += is_new ? awake.chunk.size() : 0;
  bytes_resident_ += awake.chunk.size() - std::exchange(habit.resident, awake.chunk.size());
  const bool is_soon = crossings_ - habit.dozed_at <= kSoon;
  habit.allowance = std::clamp(is_soon ? 2 * habit.allowance : 0, kCostOfWaking, kLargestAllowance);
  awake.credit = habit.allowance;
  awake.dozer = 0;
}

void Mirrors::carry_to_sandbox() { carry_all(&Chunk::carry_to_sandbox); }

void Mirrors::carry_all(void (Chunk::*carry)()) {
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
void Mirrors::doze(const std::function<bool(Word, Word, bool)>& protect) {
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
  has_any_ = !mirrors_.empty();
  lock.unlock();
  for (const auto& [address, end] : ended) {
    protect(address, end - address, true);
  }
  for (const auto& [address, end] : ranges) {
    finish_dozing(address, end, dozer, protect(address, end - address, false));
  }
}

void Mirrors::finish_dozing(Word address, Word end, std::uint64_t dozer, bool is_protected) {
  const std::lock_guard lock(mutex_);
  for (auto next = awake_.lower_bound(address); next != awake_.end() && next->first < end;) {
    const auto current = next++;
    Awake& awake = current->second;
    if (awake.dozer == dozer && is_protected) {
      awake.chunk.carry_to_jvm();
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

}  // namespace cheri_jni::process
