#include "libcheri-jni/policy/quantity.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <optional>
#include <string>

#include "libcheri-jni/support/setup_error.h"

namespace cheri_jni::policy {
namespace {

// Leaves room for whoever adds a quantity to a clock reading or an address.
constexpr long double kLargestQuantity = 0x1p62L;
constexpr std::uint64_t kSmallestSize = 16 << 10;

struct Unit {
  std::string_view name;
  long double scale;
};

// A decimal number, perhaps a space, and one of the units in either case.
std::optional<std::uint64_t> parse_quantity(std::string_view written, std::initializer_list<Unit> units) {
  const std::string_view number = written.substr(0, written.find_first_not_of("0123456789."));
  if (number.empty() || number.front() == '.' || number.back() == '.' || std::ranges::count(number, '.') > 1) {
    return std::nullopt;
  }
  std::string name(written.substr(number.size()));
  name.erase(0, name.starts_with(' ') ? 1 : 0);
  for (char& letter : name) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  const auto* unit = std::ranges::find(units, name, &Unit::name);
  if (unit == units.end()) {
    return std::nullopt;
  }
  long double digits = 0;
  long double divisor = 1;
  bool in_fraction = false;
  for (const char digit : number) {
    divisor *= in_fraction ? 10 : 1;
    in_fraction = in_fraction || digit == '.';
    digits = digit == '.' ? digits : digits * 10 + (digit - '0');
  }
  // Upwards, so that a tiny limit never becomes zero, which means none.
  const long double value = std::ceil(digits * unit->scale / divisor);
  if (!(value <= kLargestQuantity)) {
    throw SetupError("it is too large");
  }
  return static_cast<std::uint64_t>(value);
}

}  // namespace

std::chrono::nanoseconds parse_duration(std::string_view written) {
  const auto value =
      written == "0"
          ? 0
          : parse_quantity(
                written,
                {{"ns", 1}, {"us", 1e3L}, {"ms", 1e6L}, {"s", 1e9L}, {"m", 60e9L}, {"min", 60e9L}, {"h", 3600e9L}});
  if (!value) {
    throw SetupError("expected a number and a unit, as in 500ms, 30s, 5m or 1h");
  }
  return std::chrono::nanoseconds(*value);
}

std::uint64_t parse_size(std::string_view written) {
  for (const std::string_view suffix : {"iB", "ib", "IB", "B", "b", "i", "I"}) {
    if (written.ends_with(suffix)) {
      written.remove_suffix(suffix.size());
      break;
    }
  }
  const auto value = parse_quantity(written, {{"", 1}, {"k", 0x1p10L}, {"m", 0x1p20L}, {"g", 0x1p30L}, {"t", 0x1p40L}});
  if (!value) {
    throw SetupError("expected a size, as in 64K, 512M or 2G");
  }
  if (*value < kSmallestSize) {
    throw SetupError("the smallest size is 16K, and a number with no unit counts bytes");
  }
  return *value;
}

std::uint64_t parse_count(std::string_view written) {
  const auto value = written.find('.') == std::string_view::npos ? parse_quantity(written, {{"", 1}}) : std::nullopt;
  if (!value || *value == 0) {
    throw SetupError("expected a whole number above zero");
  }
  return *value;
}

}  // namespace cheri_jni::policy
