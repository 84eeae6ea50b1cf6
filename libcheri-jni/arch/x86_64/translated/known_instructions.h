// Remembers what was learnt of each instruction, as decoding is most of the work and programs use few forms.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace cheri_jni::translator {

// The first 8 bytes of `code`, with zeros for any that it lacks.
inline std::uint64_t first_word(std::span<const std::uint8_t> code) {
  std::uint64_t word = 0;
  if (code.size() >= sizeof word) [[likely]] {
    std::memcpy(&word, code.data(), sizeof word);
  } else {
    std::ranges::copy(code, reinterpret_cast<std::uint8_t*>(&word));
  }
  return word;
}

// Instructions that have the same bytes before their displacement and immediate differ only in those two values. And no
// instruction's leading bytes begin another's.
template <typename Facts>
class KnownInstructions {
 public:
  // The caller checks that `code` is as long as the instruction.
  [[nodiscard]] const Facts* find(std::span<const std::uint8_t> code) const {
    const std::uint64_t word = first_word(code);
    for (std::size_t leading = 1; leading < sizeof word; ++leading) {
      const std::uint64_t key = key_of(word, leading);
      if (const Entry& entry = entries_[indices_[hash(key)]]; entry.key == key) {
        return &entry.facts;
      }
    }
    return nullptr;
  }

  // `leading` counts the bytes before those values.
  void add(std::span<const std::uint8_t> code, std::size_t leading, const Facts& facts) {
    if (leading >= sizeof(std::uint64_t)) {
      return;
    }
    if (entries_.size() > UINT16_MAX) {
      *this = {};
    }
    const std::uint64_t key = key_of(first_word(code), leading);
    indices_[hash(key)] = static_cast<std::uint16_t>(entries_.size());
    entries_.push_back({key, facts});
  }

 private:
  struct Entry {
    std::uint64_t key = 0;
    Facts facts;
  };

  // The leading bytes, and a bit above them.
  static std::uint64_t key_of(std::uint64_t word, std::size_t leading) {
    const std::uint64_t above = std::uint64_t{1} << 8 * leading;
    return word % above + above;
  }
  static std::size_t hash(std::uint64_t key) { return key * 0x9e3779b97f4a7c15 >> 48; }

  std::vector<std::uint16_t> indices_ = std::vector<std::uint16_t>(1 << 16);
  std::vector<Entry> entries_ = std::vector<Entry>(1);
};

}  // namespace cheri_jni::translator
