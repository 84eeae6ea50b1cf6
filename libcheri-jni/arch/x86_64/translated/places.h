// A hash table from guest addresses to numbers other than zero, which keeps neighbours in the same cache line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace cheri_jni::translator {

// Its addresses must lie within 4 GiB.
class Places {
 public:
  // A place is an offset in the code cache, or this bit and the number of the last branch that waits for one.
  static constexpr std::uint32_t kAwaited = 1U << 31;
  static bool is_code(std::uint32_t place) { return place != 0 && place < kAwaited; }

  [[nodiscard]] std::uint32_t find(std::uint64_t address) const { return entries_[index_of(address)].place; }

  // Gives what was there before.
  std::uint32_t set(std::uint64_t address, std::uint32_t place) {
    Entry& entry = entries_[index_of(address)];
    const std::uint32_t old = std::exchange(entry, {static_cast<std::uint32_t>(address), place}).place;
    if (old == 0 && ++count_ > entries_.size() / 2) {
      for (const Entry& moved : std::exchange(entries_, std::vector<Entry>(entries_.size() * 4))) {
        if (moved.place != 0) {
          entries_[index_of(moved.address)] = moved;
        }
      }
    }
    return old;
  }

  [[nodiscard]] std::size_t memory_used() const { return entries_.size() * sizeof(Entry); }

 private:
  struct Entry {
    std::uint32_t address;
    std::uint32_t place;
  };

  [[nodiscard]] std::size_t index_of(std::uint32_t address) const {
    std::size_t index = (address / 32 * 0x9e3779b97f4a7c15 >> 32) + address % 32 / 2;
    for (;; ++index) {
      index &= entries_.size() - 1;
      if (entries_[index].place == 0 || entries_[index].address == address) {
        return index;
      }
    }
  }

  std::vector<Entry> entries_ = std::vector<Entry>(32);
  std::size_t count_ = 0;
};

}  // namespace cheri_jni::translator
