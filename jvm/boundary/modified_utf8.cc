#include "jvm/boundary/modified_utf8.h"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace cheri_jni::boundary {
namespace {

bool is_ascii(std::string_view bytes) {
  std::uint8_t all = 0;
  for (const char byte : bytes) {
    all |= static_cast<std::uint8_t>(byte);
  }
  return all < 0x80;
}

bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

// A byte that starts no whole sequence of two or three stands for itself, as in Latin-1.
char16_t take_character(std::string_view& bytes) {
  const auto lead = static_cast<std::uint8_t>(bytes.front());
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  bytes.remove_prefix(1);
  if (length < 2 || length > 3 || bytes.size() < length - 1 ||
      !std::ranges::all_of(bytes.substr(0, length - 1), is_continuation)) {
    return lead;
  }
  unsigned character = lead & (0x7FU >> length);
  for (const char byte : bytes.substr(0, length - 1)) {
    character = character << 6 | (byte & 0x3F);
  }
  bytes.remove_prefix(length - 1);
  return static_cast<char16_t>(character);
}

}  // namespace

// HotSpot sizes the string before it decodes, by the bytes that are not continuations. So each stray continuation costs
// a character at the end. A character takes at most one of the bytes counted, so they never run out.
std::string repair_modified_utf8(std::string bytes) {
  if (is_ascii(bytes)) {
    return bytes;
  }
  std::u16string characters(bytes.size() - std::ranges::count_if(bytes, is_continuation), 0);
  std::string_view rest = bytes;
  std::ranges::generate(characters, [&] { return take_character(rest); });
  bytes.clear();
  append_modified_utf8(bytes, characters);
  return bytes;
}

void append_modified_utf8(std::string& to, std::u16string_view characters) {
  for (const char16_t character : characters) {
    if (character != 0 && character < 0x80) {
      to += static_cast<char>(character);
      continue;
    }
    if (character < 0x800) {
      to += static_cast<char>(0xC0 | character >> 6);
    } else {
      to += static_cast<char>(0xE0 | character >> 12);
      to += static_cast<char>(0x80 | (character >> 6 & 0x3F));
    }
    to += static_cast<char>(0x80 | (character & 0x3F));
  }
}

}  // namespace cheri_jni::boundary
