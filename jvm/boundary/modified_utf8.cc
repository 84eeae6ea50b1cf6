#include "jvm/boundary/modified_utf8.h"

#include <bit>
#include <cstdint>

namespace cheri_jni::boundary {

bool is_ascii(std::string_view bytes) {
  std::uint8_t all = 0;
  for (const char byte : bytes) {
    all |= static_cast<std::uint8_t>(byte);
  }
  return all < 0x80;
}

std::optional<std::u16string> decode_modified_utf8(std::string_view bytes) {
  constexpr std::uint32_t kLeastOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  std::u16string characters;
  characters.reserve(bytes.size());
  while (!bytes.empty()) {
    const auto lead = static_cast<std::uint8_t>(bytes.front());
    const auto length = static_cast<std::size_t>(std::countl_one(lead));
    if (length == 0) {
      characters += lead;
      bytes.remove_prefix(1);
      continue;
    }
    if (length == 1 || length > 4 || length > bytes.size()) {
      return std::nullopt;
    }
    std::uint32_t point = lead & (0x7FU >> length);
    for (const char byte : bytes.substr(1, length - 1)) {
      if ((byte & 0xC0) != 0x80) {
        return std::nullopt;
      }
      point = point << 6 | (byte & 0x3F);
    }
    const bool is_null = length == 2 && point == 0;
    if ((point < kLeastOfLength[length] && !is_null) || point > 0x10FFFF) {
      return std::nullopt;
    }
    if (length == 4) {
      characters += static_cast<char16_t>(0xD800 + ((point - 0x10000) >> 10));
      point = 0xDC00 + (point & 0x3FF);
    }
    characters += static_cast<char16_t>(point);
    bytes.remove_prefix(length);
  }
  return characters;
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
