// Building messages.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cheri_jni {

inline void append_text(std::string& to, std::string_view piece) { to += piece; }

template <std::integral T>
void append_text(std::string& to, T piece) {
  if constexpr (std::same_as<T, char>) {
    to += piece;
  } else {
    to += std::to_string(piece);
  }
}

// Joins strings, characters and integers.
template <typename... Pieces>
std::string text(const Pieces&... pieces) {
  std::string result;
  (append_text(result, pieces), ...);
  return result;
}

// As "0x2a".
std::string hexadecimal(std::uint64_t value);

// What strerror says, from any thread.
std::string error_text(int error_number);

struct Utf8Character {
  char32_t code;
  std::size_t size;  // In bytes.
};

// The character that `bytes`, which must not be empty, starts with. Nothing if that is not standard UTF-8. The C
// library's decoders would not do, as they follow the locale that the JVM has set.
std::optional<Utf8Character> decode_utf8(std::string_view bytes);

// Makes hostile bytes fit for a log line or a message: escapes control characters and whatever is not UTF-8, and cuts
// what is very long.
std::string printable(std::string_view hostile);

// Writes "cheri-jni: MESSAGE" to standard error as one line.
void log_line(std::string_view message);

}  // namespace cheri_jni
