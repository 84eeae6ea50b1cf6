#include "libcheri-jni/binary/loans/borrowed_buffers.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary {
namespace {

constexpr Word kChunkSize = 64 << 10;

// Costs, in bytes compared. A chunk that is touched again soon after it was deactivated is allowed twice as much the
// next time.
constexpr std::int64_t kCostOfActivating = 1 << 20;
constexpr std::int64_t kLargestAllowance = 32 * kCostOfActivating;
constexpr std::int64_t kLeastCostOfCrossing = 16 << 10;
constexpr std::int64_t kCostOfPolling = kCostOfActivating / 8;
constexpr std::uint64_t kSoon = 16;  // Crossings.
constexpr std::size_t kMostHistories = 1024;

constexpr std::chrono::milliseconds kPollingInterval{1};

// Beyond this, inactive chunks give their pages back.
constexpr std::uint64_t kMostResidentBytes = std::uint64_t{64} << 20;

// How many buffers in place are checked for an overrun, and for how many crossings.
constexpr std::size_t kMostSuspects = 8;
constexpr std::uint64_t kSuspectedCrossings = 64;

}  // namespace

std::shared_ptr<BorrowedBuffers> BorrowedBuffers::create(std::shared_ptr<SharedRegion> region,
                                                         RunningInstance& instance, std::uint64_t memory_limit) {
  auto buffers = std::make_shared<BorrowedBuffers>(std::move(region), instance, memory_limit);
  const std::lock_guard lock(buffers->mutex_);
  buffers->holder_ = buffers->table_.add_holder(buffers);
  return buffers;
}

BorrowedBuffers::BorrowedBuffers(std::shared_ptr<SharedRegion> region, RunningInstance& instance,
                                 std::uint64_t memory_limit)
    : region_(std::move(region)), table_(lasting().loans()), instance_(instance), memory_limit_(memory_limit) {}

void BorrowedBuffers::close() {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  active_.clear();
  in_place_.clear();
  has_work_.notify_all();
  std::thread poller = std::move(poller_);
  lock.unlock();
  table_.end_all_of(holder_);
  if (poller.joinable()) {
    poller.join();
  }
}

void BorrowedBuffers::note_state() {
  has_any_.store(!active_.empty() || !ended_.empty() || !suspects_.empty(), std::memory_order_release);
}

void BorrowedBuffers::expect_use(Word address) {
  const std::lock_guard lock(mutex_);
  const auto after = in_place_.upper_bound(address);
  if (after == in_place_.begin() || !std::prev(after)->second.window->range().contains(address)) {
    return;
  }
  if (const Word suspect = std::prev(after)->first; std::ranges::find(suspects_, suspect) == suspects_.end()) {
    suspects_.push_back(suspect);
    suspects_.erase(suspects_.begin(), suspects_.end() - std::ssize(suspects_ | std::views::take(kMostSuspects)));
  }
  suspected_until_ = crossings_ + kSuspectedCrossings;
  note_state();
}

// Only a window that is lent whole, and on one set of terms, has nothing to hide.
std::optional<ActivePages> BorrowedBuffers::activate_in_place(const std::shared_ptr<const LoanWindow>& window,
                                                              bool is_refused) {
  const auto [entry, is_new] = in_place_.try_emplace(window->address, window);
  std::optional<bool>& writable = entry->second.writable;
  const RangeMap<Lent> lent = table_.lent_to(holder_, window->range());
  const bool is_whole = lent.size() == 1 && lent.all().front().range.size() == window->range().size();
  if (!is_whole || is_refused || (!is_new && !writable)) {
    writable.reset();
    return std::nullopt;
  }
  writable = lent.all().front().value.writable;
  entry->second.was_offered = true;
  return ActivePages{window->pages.begin, window->pages.size(), *writable, CHERI_JNI_MAP_BUFFER};
}

Descriptor BorrowedBuffers::open_in_place(GuestPointer pointer) {
  const std::lock_guard lock(mutex_);
  const auto found = in_place_.lower_bound(pointer.unchecked());
  if (found == in_place_.end() || found->second.window->pages.begin != pointer.unchecked()) {
    return {};
  }
  const std::optional<bool> writable = found->second.writable;
  const Allocation& allocation = found->second.window->allocation;
  return writable ? allocation.shareable->open(*writable, allocation.bytes.size()) : Descriptor();
}

ActivePages BorrowedBuffers::activate(GuestPointer pointer, GuestInteger<Word> wanted, GuestInteger<Word> flags) {
  const Word touched = pointer.unchecked();
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const LoanWindow> window = is_closed_ ? nullptr : table_.window_at(touched);
  if (!window || !window->pages.contains(touched)) {
    return {};
  }
  const Range pages = window->pages;
  const auto chunk_at = [&](Word address) {
    const Word begin = pages.begin + round_down(address - pages.begin, kChunkSize);
    return Range{begin, begin + kChunkSize}.within(pages);
  };
  const RangeMap<Lent> near = table_.lent_to(holder_, chunk_at(touched).within(window->range()));
  const auto* loan = near.find(touched);
  if (near.size() == 0 || ((flags.unchecked() & CHERI_JNI_FOR_WRITING) != 0 && (!loan || !loan->value.writable))) {
    return {};
  }
  const bool is_shareable = window->allocation.shareable != nullptr;
  if (const auto in_place =
          is_shareable ? activate_in_place(window, (flags.unchecked() & CHERI_JNI_WITHOUT_FILE) != 0) : std::nullopt) {
    lock.unlock();
    expect_use(window->address);
    return *in_place;
  }
  const Word end = touched + std::max<Word>(wanted.between(0, pages.end - touched).value_or(pages.end - touched), 1);
  ActivePages result{chunk_at(touched).begin, 0, false, is_shareable ? CHERI_JNI_MAP_SHADOW : CHERI_JNI_PROTECT_PAGES};
  std::vector<Active*> chunks;
  for (Word next = result.address; next < end; next = result.address + result.size) {
    const Range chunk = chunk_at(next);
    const RangeMap<Lent> lent = table_.lent_to(holder_, chunk);
    if (lent.size() == 0) {
      break;
    }
    chunks.push_back(&activate_chunk(chunk, lent));
    result.size += chunk.size();
    result.writable = result.writable || chunks.back()->chunk.has_writable_bytes();
  }
  for (Active* active : chunks) {
    active->is_writable = active->is_writable || result.writable;
  }
  return result;
}

BorrowedBuffers::Active& BorrowedBuffers::activate_chunk(Range pages, const RangeMap<Lent>& lent) {
  // The fork server cannot see the JVM's own copies of these.
  if (bytes_active_ > memory_limit_) {
    throw Fault(Reason::kLimitExceeded, text("the parts of direct buffers that are in use pass the memory limit of ",
                                             memory_limit_, " bytes. To allow it, raise memory="));
  }
  if (!poller_.joinable()) {
    poller_ = std::thread(&BorrowedBuffers::poll, this);
  }
  // A window that has ended here may have been cut into other chunks.
  for (auto other = active_.upper_bound(pages.begin); other != active_.end();) {
    const Range range = other->second.chunk.pages();
    if (range.begin >= pages.end || (range.begin == pages.begin && range.end == pages.end)) {
      break;
    }
    other = drop(other);
  }
  const auto [entry, is_new] = active_.try_emplace(pages.end, pages, region_->shadow_copy(pages));
  Active& active = entry->second;
  if (is_new) {
    bytes_active_ += pages.size();
    const auto history = histories_.find(pages.end);
    const bool is_soon = history != histories_.end() && crossings_ - history->second.deactivated_at <= kSoon;
    active.allowance = is_soon ? std::min(2 * history->second.allowance, kLargestAllowance) : kCostOfActivating;
    note_state();
    has_work_.notify_all();
  }
  active.credit = active.allowance;
  active.round = 0;
  active.chunk.update(pages, lent);
  if (!active.chunk.sync_to_guest(pages)) {
    throw Fault(Reason::kBusError, "the file under a mapped buffer was truncated, or its memory was unmapped");
  }
  return active;
}

void BorrowedBuffers::on_lent(Range range) {
  const std::lock_guard lock(mutex_);
  for (auto next = active_.upper_bound(range.begin);
       next != active_.end() && next->second.chunk.pages().begin < range.end; ++next) {
    ShadowChunk& chunk = next->second.chunk;
    const Range part = range.within(chunk.pages());
    chunk.update(part, table_.lent_to(holder_, part));
    next->second.credit = chunk.sync_to_guest(part) ? std::max(next->second.credit, kCostOfActivating / 4) : -1;
  }
}

// A chunk that still has other loans is deactivated too, so that a late use of the ended one is likely to fault.
void BorrowedBuffers::refresh_after_ending(Range range) {
  for (auto next = active_.upper_bound(range.begin);
       next != active_.end() && next->second.chunk.pages().begin < range.end;) {
    ShadowChunk& chunk = next->second.chunk;
    chunk.update(range, table_.lent_to(holder_, range.within(chunk.pages())));
    if (chunk.is_empty()) {
      if (ended_.empty() || ended_.back().end != chunk.pages().begin) {
        ended_.push_back(chunk.pages());
      }
      ended_.back().end = chunk.pages().end;
      next = drop(next);
    } else {
      (next++)->second.credit = -1;
      any_out_of_credit_ = true;
    }
  }
}

void BorrowedBuffers::on_ended(const LoanWindow& window) {
  const std::lock_guard lock(mutex_);
  refresh_after_ending(window.range());
  if (const auto found = in_place_.find(window.address);
      found != in_place_.end() && found->second.window.get() == &window) {
    in_place_.erase(found);
    ended_.push_back(window.pages);
  }
  note_state();
}

// The host simply stops carrying a shadow copy. But only the guest can unmap a buffer's own memory.
void BorrowedBuffers::revoke() {
  table_.end_all_of(holder_);
  std::vector<std::shared_ptr<const LoanWindow>> mapped;
  {
    const std::lock_guard lock(mutex_);
    refresh_after_ending({0, UINT64_MAX});
    for (const auto& [address, each] : std::exchange(in_place_, {})) {
      if (each.was_offered) {
        mapped.push_back(each.window);
      }
    }
    note_state();
  }
  try {
    for (const auto& window : mapped) {
      const RangeMap<Lent> left = table_.lent_to(holder_, window->range());
      const bool is_still_lent = left.size() == 1 && left.all().front().value.writable &&
                                 left.all().front().range.size() == window->range().size();
      instance_.deactivate(window->pages, true);
      if (!is_still_lent && !window->allocation.shareable->is_closed_by_all()) {
        throw Fault(Reason::kTerminated,
                    "its references were revoked, but it, or another sandbox, still has a direct buffer mapped");
      }
    }
  } catch (const Fault& fault) {
    instance_.fail(fault);
  }
}

// Memory that has gone is an error only if the guest touches it again.
void BorrowedBuffers::carry_to_guest(std::int64_t least_cost) {
  for (auto& [end, active] : active_) {
    const Range pages = active.chunk.pages();
    active.credit -= std::max(2 * static_cast<std::int64_t>(pages.size()), least_cost);
    if (!active.chunk.sync_to_guest(pages)) {
      active.credit = -1;
      active.round = 0;  // Another thread's deactivation might come too late.
    }
    any_out_of_credit_ = any_out_of_credit_ || active.credit < 0;
  }
}

// The sandbox can lift the protection of read-only pages. What it then writes goes no further.
void BorrowedBuffers::carry_to_host(Active& active) {
  if (const std::optional<Word> address = active.is_writable ? active.chunk.sync_to_host() : std::nullopt) {
    throw table_.explain(holder_, *address, true);
  }
}

void BorrowedBuffers::carry_to_host() {
  for (const Word address : suspects_) {
    const auto found = in_place_.find(address);
    if (found != in_place_.end() && found->second.writable == true) {
      if (const auto offset = found->second.window->allocation.shareable->find_overrun()) {
        throw table_.explain(holder_, address + *offset, true);
      }
    }
  }
  for (auto& [end, active] : active_) {
    carry_to_host(active);
  }
}

void BorrowedBuffers::sync_to_guest() {
  std::unique_lock lock(mutex_);
  if (++crossings_ > suspected_until_) {
    suspects_.clear();
  }
  carry_to_guest(kLeastCostOfCrossing);
  note_state();
  if (any_out_of_credit_ || !ended_.empty()) {
    lock.unlock();
    deactivate();
  }
}

// A chunk is dropped only if no activation came after it was chosen. The sandbox finishes each activation before it
// protects anything, so the chunk is inaccessible by then, and its last changes can be carried.
void BorrowedBuffers::deactivate() {
  std::vector<Range> ranges;
  std::unique_lock lock(mutex_);
  any_out_of_credit_ = false;
  const std::uint64_t round = ++rounds_;
  for (auto& [end, active] : active_) {
    if (active.credit < 0 && active.round == 0) {
      active.round = round;
      if (ranges.empty() || ranges.back().end != active.chunk.pages().begin) {
        ranges.push_back(active.chunk.pages());
      }
      ranges.back().end = end;
    }
  }
  const std::vector<Range> ended = std::exchange(ended_, {});
  lock.unlock();
  for (const Range pages : ended) {
    instance_.deactivate(pages, true);
  }
  for (const Range pages : ranges) {
    finish_deactivating(pages, round, instance_.deactivate(pages, false));
  }
}

void BorrowedBuffers::finish_deactivating(Range pages, std::uint64_t round, bool is_protected) {
  const std::lock_guard lock(mutex_);
  for (auto next = active_.upper_bound(pages.begin); next != active_.end() && next->first <= pages.end;) {
    Active& active = next->second;
    if (active.round == round && is_protected) {
      carry_to_host(active);
      if (histories_.size() >= kMostHistories) {
        histories_.clear();
      }
      histories_[next->first] = {active.allowance, crossings_};
      next = drop(next);
      continue;
    }
    if (active.round == round) {
      active.credit = active.allowance = std::min(2 * active.allowance, kLargestAllowance);
      active.round = 0;
    }
    ++next;
  }
  note_state();
}

std::map<Word, BorrowedBuffers::Active>::iterator BorrowedBuffers::drop(std::map<Word, Active>::iterator active) {
  const Range pages = active->second.chunk.pages();
  const auto next = active_.erase(active);
  bytes_active_ -= pages.size();
  bytes_resident_ += pages.size();
  resident_.push_back(pages);
  for (; bytes_resident_ > std::min(kMostResidentBytes, memory_limit_ / 8); resident_.pop_front()) {
    const Range oldest = resident_.front();
    bytes_resident_ -= oldest.size();
    const auto other = active_.upper_bound(oldest.begin);
    if (other == active_.end() || other->second.chunk.pages().begin >= oldest.end) {
      SharedRegion::discard(region_->shadow_copy(oldest));
    }
  }
  return next;
}

// Either side may be waiting for the other to change a buffer, with no call to carry the change. While nothing is
// active this thread sleeps: a guest that is still looking has its chunk activated again.
void BorrowedBuffers::poll() {
  pthread_setname_np(pthread_self(), "cheri-jni-poll");
  bool has_logged_conflict = false;
  try {
    for (std::unique_lock lock(mutex_); !is_closed_;) {
      has_work_.wait(lock, [&] { return is_closed_ || !active_.empty(); });
      const std::uint64_t crossings = crossings_;
      if (has_work_.wait_for(lock, kPollingInterval, [&] { return is_closed_; }) || crossings != crossings_) {
        continue;
      }
      const auto has_conflict = [](const auto& each) { return each.second.chunk.has_conflict(); };
      if (!has_logged_conflict && std::ranges::any_of(active_, has_conflict)) {
        has_logged_conflict = true;
        log_line(
            "Java and a sandbox wrote the same byte of a direct buffer at once, and one write was lost. The sandbox "
            "has a copy of that buffer, so atomic operations do not exclude each other. Pass it the whole of a buffer "
            "from allocateDirect, of 64 KB or more.");
      }
      carry_to_host();
      carry_to_guest(kCostOfPolling);
      if (any_out_of_credit_) {
        lock.unlock();
        deactivate();
        lock.lock();
      }
    }
  } catch (const std::exception&) {
    instance_.fail(current_fault());
  }
}

}  // namespace cheri_jni::binary
