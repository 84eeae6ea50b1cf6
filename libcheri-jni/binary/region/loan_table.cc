#include "libcheri-jni/binary/region/loan_table.h"

#include <bit>

#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary {
namespace {

constexpr Word kLargestPackedWindow = 1024;
constexpr Word kGapAfterPackedWindow = 64;

struct WindowPlace {
  Word address;
  Word end;  // Of the unused addresses after it.
};

// Java aligns buffers on purpose, for vector instructions or for direct I/O. So a window is aligned as its allocation
// is, and so is any slice that is aligned within it.
WindowPlace first_place_from(Word next, std::span<std::byte> bytes, bool is_packed) {
  const auto original = reinterpret_cast<Word>(bytes.data());
  if (!is_packed) {
    const Word address = round_up(next, CHERI_JNI_PAGE) + CHERI_JNI_PAGE + original % CHERI_JNI_PAGE;
    return {address, round_up(address + bytes.size(), CHERI_JNI_PAGE) + CHERI_JNI_LOAN_GUARD};
  }
  const Word alignment = std::max({Word{alignof(std::max_align_t)}, std::bit_floor(bytes.size()),
                                   Word{1} << std::countr_zero(original | CHERI_JNI_PAGE)});
  const Word size = bytes.size() + kGapAfterPackedWindow;
  Word address = next + (original - next) % alignment;
  if (address % CHERI_JNI_PAGE + size > CHERI_JNI_PAGE) {
    address = round_up(address, CHERI_JNI_PAGE) + original % alignment;
  }
  return {address, address + size};
}

}  // namespace

Fault describe_access(Reason reason, std::int64_t offset, const LoanTerms& terms, bool is_write) {
  return {reason, text(is_write ? "write" : "read", " at offset ", offset, " of ", terms.writable ? "" : "read-only ",
                       terms.element_name, "[", terms.size / std::max<std::size_t>(terms.element_size, 1), "] (",
                       terms.size, " bytes)")};
}

LoanTable::LoanTable(Word origin, std::function<void()> before_high_address)
    : before_high_address_(std::move(before_high_address)) {
  const auto area = [&](Word offset, Word size) {
    const Word begin = origin + CHERI_JNI_SHADOW_SHIFT + offset;
    return Area{{begin, begin + size}, begin, begin + size};
  };
  low_ = area(CHERI_JNI_LOW_LOANS, CHERI_JNI_LOW_LOANS_SIZE - CHERI_JNI_PAGE);
  high_ = area(CHERI_JNI_HIGH_LOANS, CHERI_JNI_HIGH_LOANS_SIZE);
}

LoanTable::Holder LoanTable::add_holder(std::weak_ptr<Observer> observer) {
  const std::lock_guard lock(mutex_);
  std::erase_if(observers_, [](const auto& each) { return each.expired(); });
  observers_.push_back(std::move(observer));
  return ++last_holder_;
}

void LoanTable::tell(const std::function<void(Observer&)>& news) {
  std::unique_lock lock(mutex_);
  const std::vector<std::weak_ptr<Observer>> observers = observers_;
  lock.unlock();
  for (const std::weak_ptr<Observer>& each : observers) {
    if (const std::shared_ptr<Observer> observer = each.lock()) {
      news(*observer);
    }
  }
}

void LoanTable::prefer_high_addresses(Word count) {
  const std::lock_guard lock(mutex_);
  prefers_high_ = true;
  high_.turning_point = high_.range.begin + std::min(count, high_.range.size());
}

Range LoanTable::recent_addresses() {
  const std::lock_guard lock(mutex_);
  const Area& area = prefers_high_ ? high_ : low_;
  return {area.range.begin, area.next};
}

LoanTable::Window LoanTable::window_of(const Allocation& allocation) const {
  std::byte* begin = allocation.bytes.data();
  if (allocation.is_tracked) {
    const auto found = tracked_.find(begin);
    return found != tracked_.end() ? found->second : nullptr;
  }
  const auto after = untracked_.upper_bound(begin);
  const Window window = after != untracked_.begin() ? std::prev(after)->second : nullptr;
  return window && begin + allocation.bytes.size() <= std::to_address(window->allocation.bytes.end()) ? window
                                                                                                      : nullptr;
}

LoanTable::Window LoanTable::place(Area& area, const Allocation& allocation, const LoanTerms& terms) {
  const Word size = allocation.bytes.size();
  const bool is_packed = size <= kLargestPackedWindow && allocation.shareable == nullptr;
  for (Word next : {area.next < area.turning_point ? area.next : area.range.begin, area.range.begin}) {
    for (WindowPlace found{}; (found = first_place_from(next, allocation.bytes, is_packed)).end <= area.range.end;) {
      if (const auto others = windows_.overlapping({next, found.end}); !others.empty()) {
        next = others.front().range.end;
        continue;
      }
      const Range pages{round_down(found.address, CHERI_JNI_PAGE),
                        round_up(found.address + std::max<Word>(size, 1), CHERI_JNI_PAGE)};
      auto window = std::make_shared<const LoanWindow>(allocation, found.address, pages, is_packed, terms.element_name,
                                                       terms.element_size);
      windows_.assign({next, found.end}, window);
      area.next = found.end;
      return window;
    }
  }
  return nullptr;
}

LoanTable::Window LoanTable::add_window(const Allocation& allocation, const LoanTerms& terms) {
  Window window = prefers_high_ ? nullptr : place(low_, allocation, terms);
  window = window ? window : place(high_, allocation, terms);
  if (window && allocation.is_tracked) {
    tracked_.emplace(allocation.bytes.data(), window);
  } else if (window) {
    untracked_.emplace(allocation.bytes.data(), window);
  }
  return window;
}

std::optional<Word> LoanTable::lend(Holder holder, const Allocation& allocation, std::byte* begin,
                                    const LoanTerms& terms, std::size_t most) {
  std::unique_lock lock(mutex_);
  RangeMap<bool>& grants = grants_[holder];
  if (grants.size() >= most) {
    return std::nullopt;
  }
  Window window = window_of(allocation);
  window = window ? window : add_window(allocation, terms);
  if (!window) {
    return std::nullopt;
  }
  const Word address = window->address + static_cast<Word>(begin - window->allocation.bytes.data());
  const Range range = Range{address, address + terms.size}.within(window->range());
  std::vector<Range> granted;
  if (terms.writable) {
    granted.push_back(range);
  } else {
    grants.for_each_gap(range, [&](Range gap) { granted.push_back(gap); });
  }
  for (const Range part : granted) {
    grants.assign(part, terms.writable);
  }
  lock.unlock();
  if (high_.range.contains(address)) {
    before_high_address_();
  }
  tell([&](Observer& observer) { observer.on_lent(range); });
  return address;
}

std::optional<Word> LoanTable::find(Holder holder, std::byte* begin, const LoanTerms& terms) {
  const std::lock_guard lock(mutex_);
  const auto after = tracked_.upper_bound(begin);
  const auto grants = grants_.find(holder);
  if (after == tracked_.begin() || grants == grants_.end()) {
    return std::nullopt;
  }
  const auto& [start, window] = *std::prev(after);
  const Word address = window->address + (reinterpret_cast<Word>(begin) - reinterpret_cast<Word>(start));
  const auto* grant = window->range().contains(address) ? grants->second.find(address) : nullptr;
  return grant != nullptr && grant->range.contains(address, terms.size) && (grant->value || !terms.writable)
             ? std::optional(address)
             : std::nullopt;
}

void LoanTable::remove_window(const Window& window) {
  const auto* entry = windows_.find(window->address);
  if (entry == nullptr || entry->value != window) {
    return;
  }
  windows_.erase(entry->range);
  for (auto& [holder, grants] : grants_) {
    grants.erase(window->range());
  }
  if (window->allocation.is_tracked) {
    tracked_.erase(window->allocation.bytes.data());
  } else {
    auto found = untracked_.lower_bound(window->allocation.bytes.data());
    untracked_.erase(std::find_if(found, untracked_.end(), [&](const auto& each) { return each.second == window; }));
  }
}

void LoanTable::end(const Window& window) {
  {
    const std::lock_guard lock(mutex_);
    remove_window(window);
  }
  tell([&](Observer& observer) { observer.on_ended(*window); });
}

void LoanTable::end(std::byte* allocation) {
  std::unique_lock lock(mutex_);
  if (const auto found = tracked_.find(allocation); found != tracked_.end()) {
    const Window window = found->second;
    lock.unlock();
    end(window);
  }
}

std::vector<LoanTable::Window> LoanTable::list_untracked() {
  const std::lock_guard lock(mutex_);
  const auto windows = untracked_ | std::views::values;
  return {windows.begin(), windows.end()};
}

std::size_t LoanTable::count_untracked() {
  const std::lock_guard lock(mutex_);
  return untracked_.size();
}

void LoanTable::end_all_of(Holder holder) {
  std::vector<Window> unused;  // Their memory is let go after the lock.
  const std::lock_guard lock(mutex_);
  grants_.erase(holder);
  for (const auto& entry : windows_.all()) {
    const auto is_user = [&](const auto& other) { return !other.second.overlapping(entry.value->range()).empty(); };
    if (std::ranges::none_of(grants_, is_user)) {
      unused.push_back(entry.value);
    }
  }
  for (const Window& window : unused) {
    remove_window(window);
  }
}

RangeMap<Lent> LoanTable::lent_to(Holder holder, Range range) {
  RangeMap<Lent> lent;
  const std::lock_guard lock(mutex_);
  for (const bool writable : {false, true}) {
    for (const Holder each : {kJavaHalf, holder}) {
      const auto grants = grants_.find(each);
      if (grants == grants_.end()) {
        continue;
      }
      for (const auto& grant : grants->second.overlapping(range)) {
        if (grant.value == writable) {
          lent.assign(grant.range.within(range), {windows_.find(grant.range.begin)->value, writable});
        }
      }
    }
  }
  return lent;
}

LoanTable::Window LoanTable::window_at(Word address) {
  const std::lock_guard lock(mutex_);
  const auto* found = windows_.find(address);
  return found != nullptr ? found->value : nullptr;
}

// The loan that has the address, or else the one before it, which is most likely the one that was overrun.
Fault LoanTable::explain(Holder holder, Word address, bool is_write) {
  const Window window = window_at(address);
  const RangeMap<Lent> lent = window ? lent_to(holder, window->range()) : RangeMap<Lent>();
  if (lent.size() == 0) {
    return {Reason::kUseAfterFree, text(is_write ? "write" : "read", " at ", hexadecimal(address),
                                        ", in a direct buffer that is no longer on loan")};
  }
  const auto before = lent.overlapping({0, address + 1});
  const auto& [range, loan] = before.empty() ? lent.all().front() : before.back();
  return describe_access(range.contains(address) ? Reason::kPermission : Reason::kOutOfBounds,
                         static_cast<std::int64_t>(address - range.begin),
                         {range.size(), loan.writable, window->element_name, window->element_size}, is_write);
}

}  // namespace cheri_jni::binary
