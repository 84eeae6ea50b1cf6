// Values that come from a sandbox. None converts to anything, so a forgotten check is a compile error.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace cheri_jni {

using Word = std::uint64_t;

// A word that a sandbox claims is a T.
template <typename T>
class Untrusted {
 public:
  constexpr explicit Untrusted(Word word) : word_(word) {}

  [[nodiscard]] constexpr bool is_null() const { return word_ == 0; }

  // For the code that does the checking.
  [[nodiscard]] constexpr Word unchecked() const { return word_; }

 private:
  Word word_;
};

// An address in the sandbox's own terms. Only its Guest can follow one.
using GuestPointer = Untrusted<void*>;

// A size, an index, a mode or another number that a sandbox chose. It has no arithmetic until it has a range.
template <std::integral T>
class GuestInteger {
 public:
  constexpr explicit GuestInteger(Word word) : value_(static_cast<T>(word)) {}

  // Gives nothing unless lowest <= value <= highest.
  [[nodiscard]] constexpr std::optional<T> between(T lowest, T highest) const {
    return value_ >= lowest && value_ <= highest ? std::optional(value_) : std::nullopt;
  }

  // Gives nothing unless 0 <= value < count.
  [[nodiscard]] constexpr std::optional<T> index_below(std::integral auto count) const {
    return std::cmp_greater_equal(value_, 0) && std::cmp_less(value_, count) ? std::optional(value_) : std::nullopt;
  }

  constexpr bool operator==(T other) const { return value_ == other; }

  // For a use that is safe with any value: data that is only passed on, or a callee that checks.
  [[nodiscard]] constexpr T unchecked() const { return value_; }

  // For messages: see support/text.h.
  friend void append_text(std::string& to, GuestInteger number) { to += std::to_string(number.value_); }

 private:
  T value_;
};

}  // namespace cheri_jni
