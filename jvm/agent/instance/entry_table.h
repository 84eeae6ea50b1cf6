// The functions that one instance has for its sandbox's bindings.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "libcheri-jni/compartment.h"

namespace cheri_jni::agent {

// An entry point or none, in one atomic word. native_entry.S reads it too.
class AtomicEntry {
 public:
  [[nodiscard]] std::optional<EntryPoint> load() const {
    const Word stored = value_plus_one_.load(std::memory_order_acquire);
    return stored == 0 ? std::nullopt : std::optional(EntryPoint{stored - 1});
  }
  void store(std::optional<EntryPoint> entry) {
    value_plus_one_.store(entry ? entry->value + 1 : 0, std::memory_order_release);
  }

 private:
  std::atomic<Word> value_plus_one_ = 0;
};

// Reading takes no lock, and an empty table no memory.
class EntryTable {
 public:
  [[nodiscard]] std::optional<EntryPoint> find(std::size_t index) const {
    const Block* block = current_.load(std::memory_order_acquire);
    return block == nullptr || index >= block->size() ? std::nullopt : (*block)[index].load();
  }

  [[nodiscard]] bool is_empty() const { return current_.load(std::memory_order_acquire) == nullptr; }

  // They stay readable until `clear`, but `set` may go on in another block.
  [[nodiscard]] std::span<const AtomicEntry> entries() const {
    const Block* block = current_.load(std::memory_order_acquire);
    return block == nullptr ? std::span<const AtomicEntry>() : *block;
  }

  void set(std::size_t index, std::optional<EntryPoint> entry) {
    const std::lock_guard lock(mutex_);
    if (blocks_.empty() || index >= blocks_.back()->size()) {
      auto grown = std::make_unique<Block>(2 * (index + 1));
      for (std::size_t old = 0; old < index; ++old) {
        (*grown)[old].store(find(old));
      }
      blocks_.push_back(std::move(grown));
      current_.store(blocks_.back().get(), std::memory_order_release);
    }
    (*blocks_.back())[index].store(entry);
  }

  // With no reader.
  void clear() {
    current_.store(nullptr, std::memory_order_relaxed);
    blocks_.clear();
  }

 private:
  using Block = std::vector<AtomicEntry>;

  std::atomic<const Block*> current_ = nullptr;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Block>> blocks_;  // Outgrown ones stay, as a reader may still be in one.
};

}  // namespace cheri_jni::agent
