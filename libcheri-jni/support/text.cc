#include "libcheri-jni/support/text.h"

#include <array>
#include <bit>
#include <charconv>
#include <cstdio>
#include <system_error>

namespace cheri_jni {
namespace {

constexpr std::size_t kLongestPrintable = 4096;

bool is_control(char32_t code) { return code < ' ' || (code >= 0x7F && code < 0xA0); }

}  // namespace

std::optional<Utf8Character> decode_utf8(std::string_view bytes) {
  const auto first = static_cast<unsigned char>(bytes[0]);
  if (first < 0x80) {
    return Utf8Character{first, 1};
  }
  const auto size = static_cast<std::size_t>(std::countl_one(first));
  if (size < 2 || size > 4 || bytes.size() < size) {
    return std::nullopt;
  }
  char32_t code = first & (0x7FU >> size);
  for (const char next : bytes.substr(1, size - 1)) {
    if ((next & 0xC0) != 0x80) {
      return std::nullopt;
    }
    code = code << 6 | (next & 0x3F);
  }
  constexpr std::array<char32_t, 5> kSmallestOfSize = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < kSmallestOfSize[size] || code > 0x10FFFF || is_surrogate) {
    return std::nullopt;
  }
  return Utf8Character{code, size};
}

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
    const std::optional<Utf8Character> character = decode_utf8(hostile);
    if (character && !is_control(character->code)) {
      result += hostile.substr(0, character->size);
      hostile.remove_prefix(character->size);
    } else {
      const auto byte = static_cast<unsigned char>(hostile[0]);
      result += text("\\x", kDigits[byte >> 4], kDigits[byte & 0xF]);
      hostile.remove_prefix(1);
    }
  }
  return hostile.empty() ? result : result + "...";
}

void log_line(std::string_view message) {
  const std::string line = text("cheri-jni: ", message, '\n');
  static_cast<void>(std::fwrite(line.data(), 1, line.size(), stderr));  // There is nowhere to report a failure.
}

}  // namespace cheri_jni
