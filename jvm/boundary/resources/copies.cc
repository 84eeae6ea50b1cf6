#include "jvm/boundary/resources/copies.h"

#include "jvm/boundary/resources/paged_array.h"

namespace cheri_jni::boundary {

std::uint64_t Copies::size() const {
  std::uint64_t total = 0;
  for (const Shard& shard : shards_) {
    total += shard.size.load(std::memory_order_relaxed);
  }
  return total;
}

void Copies::add(const std::shared_ptr<Copy>& copy, std::uint64_t thread, std::uint64_t epoch) {
  Shard& shard = shards_[thread % shards_.size()];
  try {
    const std::lock_guard lock(shard.mutex);
    shard.copies.emplace(copy->memory.pointer, Quota::Counted<std::shared_ptr<Copy>>{quota_.admit(epoch), copy});
    shard.size.store(shard.copies.size(), std::memory_order_relaxed);
  } catch (...) {
    instance_.end_loan(copy->memory.pointer);
    throw;
  }
}

std::shared_ptr<Copy> Copies::find(Word pointer, std::uint64_t thread) {
  for (std::size_t step = 0; step < shards_.size(); ++step) {
    Shard& shard = shards_[(thread + step) % shards_.size()];
    const std::lock_guard lock(shard.mutex);
    if (const auto found = shard.copies.find(pointer); found != shard.copies.end()) {
      return found->second.value;
    }
  }
  return nullptr;
}

bool Copies::lend_again(Copy& copy, std::uint64_t thread) {
  const std::lock_guard lock(shards_[thread % shards_.size()].mutex);
  copy.is_idle = false;
  return !copy.has_ended;
}

bool Copies::end(Word pointer, std::uint64_t thread, bool idle_only) {
  for (std::size_t step = 0; step < shards_.size(); ++step) {
    Shard& shard = shards_[(thread + step) % shards_.size()];
    std::unique_lock lock(shard.mutex);
    if (const auto found = shard.copies.find(pointer); found != shard.copies.end()) {
      if (idle_only && !found->second.value->is_idle) {
        return false;
      }
      const std::shared_ptr<Copy> copy = std::move(found->second.value);
      shard.copies.erase(found);
      copy->has_ended.store(true, std::memory_order_release);
      shard.size.store(shard.copies.size(), std::memory_order_relaxed);
      lock.unlock();
      if (copy->paged) {
        copy->paged->close();
      }
      instance_.end_loan(pointer);
      return true;
    }
  }
  return false;
}

void Copies::list(std::vector<Word>& pointers, bool idle_only) {
  for (Shard& shard : shards_) {
    const std::lock_guard lock(shard.mutex);
    for (const auto& [pointer, entry] : shard.copies) {
      const std::shared_ptr<Copy>& copy = entry.value;
      if (!idle_only || copy.use_count() == 1) {
        copy->is_idle = copy->is_idle || idle_only;
        pointers.push_back(pointer);
      }
    }
  }
}

}  // namespace cheri_jni::boundary
