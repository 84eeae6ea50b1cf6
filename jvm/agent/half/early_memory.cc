#include "jvm/agent/half/early_memory.h"

#include <utility>

namespace cheri_jni::agent {

void EarlyMemory::add_live(Ranges& to, const Ranges& from) {
  for (const auto& [range, block] : from.all()) {
    if (!block.memory.expired()) {
      to.assign(range, block);
    }
  }
}

void EarlyMemory::add(const jdk::DirectBuffer& buffer) {
  const Block block{jdk::DirectMemory::containing(buffer.address(), buffer.size())};
  if (block.memory.expired()) {
    return;
  }
  if (readable_.size() + writable_.size() >= sweep_at_) {
    add_all(std::exchange(*this, {}));
    sweep_at_ = 2 * (readable_.size() + writable_.size()) + 64;
  }
  const binary::Range range{buffer.address(), buffer.address() + buffer.size()};
  readable_.assign(range, block);
  if (buffer.is_writable()) {
    writable_.assign(range, block);
  }
}

void EarlyMemory::add_all(const EarlyMemory& other) {
  add_live(readable_, other.readable_);
  add_live(writable_, other.writable_);
}

std::optional<binary::LastingRegion::Place> EarlyMemory::find(Word address, std::size_t size) const {
  std::shared_ptr<jdk::DirectMemory> memory =
      readable_.find(address) != nullptr ? jdk::DirectMemory::containing(address, size) : nullptr;
  const auto is_in = [&](const Ranges& ranges) {
    const auto* found = ranges.find(address);
    return found != nullptr && found->range.contains(address, size) && found->value == Block{memory};
  };
  if (memory == nullptr || !is_in(readable_)) {
    return std::nullopt;
  }
  return binary::LastingRegion::Place{reinterpret_cast<std::byte*>(address), is_in(writable_), memory};
}

}  // namespace cheri_jni::agent
