#include "jvm/jdk/modified_utf8.h"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace cheri_jni {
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

// Zero unless the bytes start with a well-formed sequence of four.
char32_t supplementary_at(std::string_view bytes) {
  if (bytes.size() < 4 || (bytes.front() & 0xF8) != 0xF0 || !std::ranges::all_of(bytes.substr(1, 3), is_continuation)) {
    return 0;
  }
  char32_t point = bytes.front() & 0x07;
  for (const char byte : bytes.substr(1, 3)) {
    point = point << 6 | (byte & 0x3F);
  }
  return point >= 0x10000 && point <= 0x10FFFF ? point : 0;
}

}  // namespace

std::string accept_four_byte_forms(std::string bytes) {
  if (is_ascii(bytes) || std::ranges::none_of(bytes, [](char byte) { return (byte & 0xF8) == 0xF0; })) {
    return bytes;
  }
  std::string respelled;
  for (std::string_view rest = bytes; !rest.empty();) {
    if (const char32_t point = supplementary_at(rest); point != 0) {
      const char16_t pair[] = {static_cast<char16_t>(0xD800 + ((point - 0x10000) >> 10)),
                               static_cast<char16_t>(0xDC00 + (point & 0x3FF))};
      append_modified_utf8(respelled, {pair, std::size(pair)});
      rest.remove_prefix(4);
    } else {
      respelled += rest.front();
      rest.remove_prefix(1);
    }
  }
  return is_modified_utf8(respelled) ? respelled : bytes;
}

bool is_modified_utf8(const std::string& bytes) { return repair_modified_utf8(bytes) == bytes; }

// HotSpot sizes the string before it decodes, by the bytes that are not continuations. So each stray continuation costs
// a character at the end. A character takes at most one of the bytes counted, so they never run out.
std::u16string decode_modified_utf8(std::string_view bytes) {
  std::u16string characters(bytes.size() - std::ranges::count_if(bytes, is_continuation), 0);
  std::ranges::generate(characters, [&] { return take_character(bytes); });
  return characters;
}

std::string repair_modified_utf8(std::string bytes) {
  if (is_ascii(bytes)) {
    return bytes;
  }
  std::string repaired;
  append_modified_utf8(repaired, decode_modified_utf8(bytes));
  return repaired;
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

}  // namespace cheri_jni
