// Ranges of addresses, and values that belong to them.
#pragma once

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "libcheri-jni/untrusted.h"

namespace cheri_jni::binary {

struct Range {
  Word begin = 0;
  Word end = 0;

  [[nodiscard]] Word size() const { return end - begin; }
  [[nodiscard]] bool is_empty() const { return end <= begin; }
  [[nodiscard]] bool contains(Word address, Word count = 1) const {
    return address >= begin && address <= end && count <= end - address;
  }
  [[nodiscard]] Range within(Range other) const { return {std::max(begin, other.begin), std::min(end, other.end)}; }
};

constexpr Word round_down(Word value, Word unit) { return value / unit * unit; }
constexpr Word round_up(Word value, Word unit) { return round_down(value + unit - 1, unit); }

// Its ranges never overlap. Neighbours with equal values become one.
template <typename Value>
class RangeMap {
 public:
  struct Entry {
    Range range;
    Value value;
  };

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] auto all() const { return entries_ | std::views::values; }

  // In order, and whole: the first and the last may reach beyond `range`.
  [[nodiscard]] auto overlapping(Range range) const {
    const auto first = entries_.upper_bound(range.begin);
    auto last = range.is_empty() ? first : entries_.upper_bound(range.end);
    if (!range.is_empty() && last != entries_.end() && last->second.range.begin < range.end) {
      ++last;
    }
    return std::ranges::subrange(first, last) | std::views::values;
  }

  // Null if no range has this address.
  [[nodiscard]] const Entry* find(Word address) const {
    const auto found = entries_.upper_bound(address);
    return found != entries_.end() && found->second.range.begin <= address ? &found->second : nullptr;
  }

  // Calls `action` with each part of `range` that has no value.
  template <typename Action>
  void for_each_gap(Range range, const Action& action) const {
    for (const Entry& entry : overlapping(range)) {
      if (range.begin < entry.range.begin) {
        action(Range{range.begin, entry.range.begin});
      }
      range.begin = entry.range.end;
    }
    if (!range.is_empty()) {
      action(range);
    }
  }

  void erase(Range range) {
    auto next = entries_.upper_bound(range.begin);
    while (!range.is_empty() && next != entries_.end() && next->second.range.begin < range.end) {
      Entry& entry = next->second;
      if (entry.range.begin < range.begin) {
        entries_.emplace_hint(next, range.begin, Entry{{entry.range.begin, range.begin}, entry.value});
      }
      if (entry.range.end > range.end) {
        entry.range.begin = range.end;
        return;
      }
      next = entries_.erase(next);
    }
  }

  void assign(Range range, Value value) {
    if (range.is_empty()) {
      return;
    }
    if (const Entry* before = find(range.begin - 1); before != nullptr && before->value == value) {
      range.begin = before->range.begin;
    }
    if (const Entry* after = find(range.end); after != nullptr && after->value == value) {
      range.end = after->range.end;
    }
    erase(range);
    entries_.emplace(range.end, Entry{range, std::move(value)});
  }

 private:
  std::map<Word, Entry> entries_;  // By where they end.
};

}  // namespace cheri_jni::binary
