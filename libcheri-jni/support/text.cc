#include "libcheri-jni/support/text.h"

#include <array>
#include <charconv>
#include <cstdio>
#include <system_error>

namespace cheri_jni {
namespace {

constexpr std::size_t kLongestPrintable = 4096;

// The length of the well-formed UTF-8 character that `bytes` starts with, or 0 if there is none or it is a control.
std::size_t printable_character_length(std::string_view bytes) {
  const auto first = static_cast<unsigned char>(bytes[0]);
  if (first < 0x80) {
    return first >= ' ' && first != 0x7F ? 1 : 0;
  }
  const std::size_t length = first >= 0xF0 ? 4 : (first >= 0xE0 ? 3 : 2);
  if (first < 0xC2 || first > 0xF4 || bytes.size() < length) {
    return 0;
  }
  std::uint32_t character = first & (0x7FU >> length);
  for (const char next : bytes.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) {
      return 0;
    }
    character = character << 6 | (next & 0x3F);
  }
  constexpr std::array<std::uint32_t, 5> kSmallest = {0, 0, 0xA0, 0x800, 0x10000};
  const bool surrogate = character >= 0xD800 && character <= 0xDFFF;
  return character >= kSmallest[length] && character <= 0x10FFFF && !surrogate ? length : 0;
}

}  // namespace

std::string hexadecimal(std::uint64_t value) {
  std::array<char, 16> digits{};
  const char* end = std::to_chars(digits.begin(), digits.end(), value, 16).ptr;
  return text("0x", std::string_view(digits.data(), end));
}

std::string error_text(int error_number) { return std::generic_category().message(error_number); }

std::string printable(std::string_view hostile) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result;
  while (!hostile.empty() && result.size() < kLongestPrintable) {
    const std::size_t length = printable_character_length(hostile);
    if (length == 0) {
      const auto byte = static_cast<unsigned char>(hostile[0]);
      result += text("\\x", kDigits[byte >> 4], kDigits[byte & 0xF]);
    }
    result += hostile.substr(0, length);
    hostile.remove_prefix(length == 0 ? 1 : length);
  }
  return hostile.empty() ? result : result + "...";
}

void log_line(std::string_view message) {
  const std::string line = text("cheri-jni: ", message, '\n');
  static_cast<void>(std::fwrite(line.data(), 1, line.size(), stderr));  // There is nowhere to report a failure.
}

}  // namespace cheri_jni
