#include "libcheri-jni/binary/loans/shadow_copies.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "libcheri-jni/support/bus_error.h"
#include "libcheri-jni/support/changes.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary {
namespace {

constexpr Word kChunkSize = 64 << 10;

// Costs, in bytes compared. A chunk that is touched again soon after it was deactivated is allowed twice as much the
// next time.
constexpr std::int64_t kCostOfActivating = 1 << 20;
constexpr std::int64_t kLargestAllowance = 32 * kCostOfActivating;
constexpr std::int64_t kLeastCostOfCarrying = 2048;
constexpr std::uint64_t kSoon = 16;  // Crossings.

// Beyond this, a chunk that is deactivated gives its pages back.
constexpr std::uint64_t kMostResidentBytes = std::uint64_t{256} << 20;

}  // namespace

Chunk::Chunk(const Loan& loan, std::byte* original, std::size_t offset, std::size_t size)
    : loan_(loan),
      original_(original + offset, size),
      copy_(loan.bytes().subspan(offset, size)),
      agreed_(std::make_unique_for_overwrite<std::byte[]>(size)) {
  touch_original([this] { std::ranges::copy(original_, agreed_.get()); });
  copy_.copy_from({agreed_.get(), size});
}

void Chunk::sync_to_guest() {
  touch_original([this] { carry_changes(original_.data(), agreed_.get(), copy_.unchecked().data(), size()); });
}

// The sandbox can lift the protection of a read-only loan. What it then writes goes no further.
void Chunk::sync_to_host() {
  if (loan_.terms().writable) {
    loan_.check_canaries();
    touch_original([this] { carry_changes(copy_.unchecked().data(), agreed_.get(), original_.data(), size()); });
  }
}

void Chunk::discard_copy() const {
  const std::size_t before = -reinterpret_cast<std::uintptr_t>(copy_.unchecked().data()) % CHERI_JNI_PAGE;
  if (size() >= before + CHERI_JNI_PAGE) {
    SharedRegion::discard(copy_.subspan(before, (size() - before) / CHERI_JNI_PAGE * CHERI_JNI_PAGE));
  }
}

void Chunk::touch_original(const std::function<void()>& access) const {
  if (!survives_bus_error(original_, access)) {
    throw Fault(Reason::kBusError,
                text("the file under a mapped buffer of ", loan_.terms().size, " bytes was truncated"));
  }
}

ShadowCopies::ActiveChunk::ActiveChunk(ShadowCopy& shadow, Word address, Word end_address)
    : end(end_address),
      chunk(*shadow.loan, shadow.original, shadow.loan->offset_of_shadow(address),
            shadow.loan->offset_of_shadow(end) - shadow.loan->offset_of_shadow(address)),
      history(shadow.histories[address]) {}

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
    const auto active =
        std::ranges::subrange(active_.lower_bound(found->second.first_page), active_.lower_bound(found->first));
    if (!active.empty()) {
      ended_active_.emplace_back(found->second.first_page, found->first);
      any_out_of_credit_ = true;
    }
    for (const auto& [address, each] : active) {
      bytes_active_ -= each.chunk.size();
    }
    for (const auto& [address, history] : found->second.histories) {
      bytes_resident_ -= history.resident;
    }
    active_.erase(active.begin(), active.end());
    removed = copies_.extract(found);
    has_any_ = !copies_.empty() || !ended_active_.empty();
  }
}

ActivePages ShadowCopies::activate(GuestPointer pointer, GuestInteger<Word> wanted, bool is_write) {
  const std::lock_guard lock(mutex_);
  const auto found = copies_.upper_bound(pointer.unchecked());
  if (found == copies_.end() || pointer.unchecked() < found->second.first_page) {
    return {};
  }
  const Word touched = pointer.unchecked();
  auto& [end, shadow] = *found;
  const bool writable = shadow.loan->terms().writable;
  if (is_write && !writable) {
    return {};
  }
  // The last chunk takes the remainder, so that a canary's page is not one by itself.
  const Word last_chunk = std::max<Word>((end - shadow.first_page) / kChunkSize, 1) - 1;
  const auto chunk_of = [&](Word address) { return std::min((address - shadow.first_page) / kChunkSize, last_chunk); };
  const auto start_of = [&](Word chunk) { return chunk > last_chunk ? end : shadow.first_page + chunk * kChunkSize; };
  const Word first = chunk_of(touched);
  const Word last = chunk_of(touched + std::max<Word>(wanted.between(0, end - touched).value_or(end - touched), 1) - 1);
  for (Word chunk = first; chunk <= last; ++chunk) {
    activate_chunk(shadow, start_of(chunk), start_of(chunk + 1));
  }
  return {start_of(first), start_of(last + 1) - start_of(first), writable};
}

void ShadowCopies::activate_chunk(ShadowCopy& shadow, Word address, Word end) {
  // The fork server cannot see the JVM's own copies of these.
  if (bytes_active_ > memory_limit_) {
    throw Fault(Reason::kLimitExceeded, text("the parts of direct buffers that are in use pass the memory limit of ",
                                             memory_limit_, " bytes. To allow it, raise memory="));
  }
  const auto [entry, is_new] = active_.try_emplace(address, shadow, address, end);
  ActiveChunk& active = entry->second;
  History& history = active.history;
  bytes_active_ += is_new ? active.chunk.size() : 0;
  bytes_resident_ += active.chunk.size() - std::exchange(history.resident, active.chunk.size());
  const bool is_soon = crossings_ - history.deactivated_at <= kSoon;
  history.allowance = std::clamp(is_soon ? 2 * history.allowance : 0, kCostOfActivating, kLargestAllowance);
  active.credit = history.allowance;
  active.round = 0;
}

void ShadowCopies::sync_to_guest() { sync_all(&Chunk::sync_to_guest); }

void ShadowCopies::sync_all(void (Chunk::*carry)()) {
  const std::lock_guard lock(mutex_);
  ++crossings_;
  for (auto& [address, active] : active_) {
    (active.chunk.*carry)();
    active.credit -= std::max(static_cast<std::int64_t>(active.chunk.size()), kLeastCostOfCarrying);
    if (active.credit < 0) {
      any_out_of_credit_.store(true, std::memory_order_relaxed);
    }
  }
}

// A chunk is dropped only if no activation came after it was chosen. The sandbox finishes each activation before it
// protects anything, so the chunk is inaccessible by then, and its last changes can be carried.
void ShadowCopies::deactivate(const std::function<bool(Word, Word, bool)>& protect) {
  if (!any_out_of_credit_.load(std::memory_order_relaxed)) {
    return;
  }
  std::vector<std::pair<Word, Word>> ranges;
  std::unique_lock lock(mutex_);
  any_out_of_credit_ = false;
  const std::uint64_t round = ++rounds_;
  for (auto& [address, active] : active_) {
    if (active.credit < 0 && active.round == 0) {
      active.round = round;
      if (ranges.empty() || ranges.back().second != address) {
        ranges.emplace_back(address, address);
      }
      ranges.back().second = active.end;
    }
  }
  const std::vector<std::pair<Word, Word>> ended = std::exchange(ended_active_, {});
  has_any_ = !copies_.empty();
  lock.unlock();
  for (const auto& [address, end] : ended) {
    protect(address, end - address, true);
  }
  for (const auto& [address, end] : ranges) {
    finish_deactivating(address, end, round, protect(address, end - address, false));
  }
}

void ShadowCopies::finish_deactivating(Word address, Word end, std::uint64_t round, bool is_protected) {
  const std::lock_guard lock(mutex_);
  for (auto next = active_.lower_bound(address); next != active_.end() && next->first < end;) {
    const auto current = next++;
    ActiveChunk& active = current->second;
    if (active.round == round && is_protected) {
      active.chunk.sync_to_host();
      active.history.deactivated_at = crossings_;
      bytes_active_ -= active.chunk.size();
      if (bytes_resident_ > std::min(kMostResidentBytes, memory_limit_ / 8)) {
        active.chunk.discard_copy();
        bytes_resident_ -= std::exchange(active.history.resident, 0);
      }
      active_.erase(current);
    } else if (active.round == round) {
      active.credit = active.history.allowance;
      active.round = 0;
    }
  }
}

}  // namespace cheri_jni::binary
