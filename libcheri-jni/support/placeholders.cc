#include "libcheri-jni/support/placeholders.h"

#include <algorithm>
#include <set>

namespace cheri_jni {
namespace {

bool is_decimal(char letter) { return letter >= '0' && letter <= '9'; }
bool is_within_range(char letter, char last) { return (letter | ' ') >= 'a' && (letter | ' ') <= last; }

// Adds each place in `name` where the placeholder can end, if it starts at `start`.
void add_ends_of_number(std::string_view name, std::size_t start, std::set<std::size_t>& ends) {
  bool has_decimal = false;
  for (std::size_t end = start; end < name.size(); ++end) {
    has_decimal = has_decimal || is_decimal(name[end]);
    if (is_decimal(name[end]) || is_within_range(name[end], 'f')) {
      if (has_decimal) {
        ends.insert(end + 1);
      }
    } else if (name[end] != '-' || end == start) {
      return;
    }
  }
}

// A sandbox chooses the name, so this follows all ways to match at once, and never backtracks.
bool name_matches(std::string_view name, std::string_view pattern) {
  if (name == pattern || pattern.find('<') == std::string_view::npos) {
    return name == pattern;
  }
  constexpr std::size_t kLongestName = 255;
  constexpr std::ptrdiff_t kLetters = 6;
  const auto is_alphanumeric = [](char letter) { return is_decimal(letter) || is_within_range(letter, 'z'); };
  std::set<std::size_t> places = {0};
  while (!pattern.empty() && name.size() <= kLongestName) {
    const bool is_number = pattern.starts_with(kNumberPlaceholder);
    const bool is_letters = pattern.starts_with(kLettersPlaceholder);
    std::set<std::size_t> next;
    for (const std::size_t place : places) {
      if (is_number) {
        add_ends_of_number(name, place, next);
      } else if (is_letters ? std::ranges::count_if(name.substr(place, kLetters), is_alphanumeric) == kLetters
                            : name.substr(place).starts_with(pattern.front())) {
        next.insert(place + (is_letters ? kLetters : 1));
      }
    }
    places = std::move(next);
    pattern.remove_prefix(is_number ? kNumberPlaceholder.size() : is_letters ? kLettersPlaceholder.size() : 1);
  }
  return places.contains(name.size());
}

std::string_view take_name(std::string_view& path) {
  const std::string_view name = path.substr(1, path.find('/', 1) - 1);
  path.remove_prefix(1 + name.size());
  return name;
}

}  // namespace

Relation relate(std::string_view path, std::string_view pattern) {
  while (path.size() > 1 && pattern.size() > 1) {
    if (!name_matches(take_name(path), take_name(pattern))) {
      return Relation::kApart;
    }
  }
  return path.size() > 1 ? Relation::kBelow : pattern.size() > 1 ? Relation::kAbove : Relation::kSame;
}

}  // namespace cheri_jni
