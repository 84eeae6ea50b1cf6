// Where the objects that a library's set-up made are now, for the pointers that Java has kept from earlier instances.
#pragma once

#include <atomic>
#include <limits>
#include <map>
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "libcheri-jni/guest.h"

namespace cheri_jni::agent {

// Thread-safe.
class PointerMap {
 public:
  // The `size` addresses from `old` on. It replaces any that it overlaps.
  void add(Word old, Word size, Word current) {
    const std::lock_guard lock(mutex_);
    const auto first = containing(old);
    moves_.erase(first != moves_.end() ? first : moves_.lower_bound(old), moves_.lower_bound(old + size));
    moves_[old] = {size, current};
    lowest_ = std::min<Word>(lowest_, old);
    highest_ = std::max<Word>(highest_, old + size - 1);
  }

  // Every pointer that leads to the object at `current`.
  void remove_all_to(Word current) {
    const std::lock_guard lock(mutex_);
    std::erase_if(moves_, [&](const auto& each) { return current - each.second.current < each.second.size; });
  }

  [[nodiscard]] std::optional<Word> find(Word old) const {
    if (old < lowest_.load(std::memory_order_relaxed) || old > highest_.load(std::memory_order_relaxed)) {
      return std::nullopt;
    }
    const std::shared_lock lock(mutex_);
    const auto found = containing(old);
    return found == moves_.end() ? std::nullopt : std::optional(found->second.current + (old - found->first));
  }

  [[nodiscard]] bool is_empty() const { return highest_ == 0; }

 private:
  struct Move {
    Word size;
    Word current;
  };

  [[nodiscard]] std::map<Word, Move>::const_iterator containing(Word old) const {
    auto found = moves_.upper_bound(old);
    if (found == moves_.begin()) {
      return moves_.end();
    }
    --found;
    return old - found->first < found->second.size ? found : moves_.end();
  }

  mutable std::shared_mutex mutex_;
  std::map<Word, Move> moves_;
  std::atomic<Word> lowest_ = std::numeric_limits<Word>::max();
  std::atomic<Word> highest_ = 0;
};

}  // namespace cheri_jni::agent
