#include "jvm/boundary/resources/copies.h"

#include <algorithm>

#include "jvm/boundary/resources/paged_array.h"

namespace cheri_jni::boundary {

std::uint64_t Copies::size() const {
  const std::lock_guard lock(reusable_mutex_);
  std::uint64_t total = std::ranges::count_if(reusable_, [](const Reusable& each) { return each.copy->is_on_loan(); });
  for (const Shard& shard : shards_) {
    total += shard.size.load(std::memory_order_relaxed);
  }
  return total;
}

void Copies::add(const std::shared_ptr<Copy>& copy, std::uint64_t thread, std::uint64_t epoch) {
  Shard& shard = shards_[thread % shards_.size()];
  try {
    const std::lock_guard lock(shard.mutex);
    copy->state.store(copy->memory.pointer, std::memory_order_relaxed);
    shard.copies.emplace(copy->memory.pointer, Quota::Counted<std::shared_ptr<Copy>>{quota_.admit(epoch), copy});
    shard.size.store(shard.copies.size(), std::memory_order_relaxed);
  } catch (...) {
    instance_.end_loan(copy->memory.pointer);
    throw;
  }
}

template <typename Predicate>
std::vector<Copies::Reusable> Copies::take_reusable(const Predicate& ends) {
  const std::lock_guard lock(reusable_mutex_);
  std::vector<Reusable> taken;
  for (std::size_t index = reusable_.size(); index-- > 0;) {
    if (ends(*reusable_[index].copy)) {
      std::swap(reusable_[index], reusable_.back());
      taken.push_back(std::move(reusable_.back()));
      reusable_.pop_back();
    }
  }
  return taken;
}

// A spare copy keeps its place in the quota, so they may have only a small part of that.
bool Copies::add_reusable(const std::shared_ptr<Copy>& copy, std::uint64_t epoch) {
  constexpr std::uint64_t kPartOfQuota = 1024;
  constexpr std::uint64_t kMostReusable = 4096;
  if (const std::uint64_t now = abandonments_; abandonments_seen_.exchange(now) != now) {
    for (const Reusable& each :
         take_reusable([](Copy& other) { return other.change_state(Copy::kAbandoned, Copy::kEnded); })) {
      instance_.end_loan(each.first_pointer);
    }
  }
  const std::lock_guard lock(reusable_mutex_);
  if (reusable_.size() >= std::min(quota_.limit() / kPartOfQuota, kMostReusable) || !copy->memory.reusable->keep()) {
    return false;
  }
  try {
    reusable_.push_back({quota_.admit(epoch), copy, copy->memory.pointer});
  } catch (...) {
    instance_.end_loan(copy->memory.pointer);
    throw;
  }
  copy->is_reusable = true;
  copy->state = copy->memory.pointer;
  return true;
}

void Copies::abandon(Copy& copy) {
  if (copy.change_state(Copy::kSpare, Copy::kAbandoned)) {
    ++abandonments_;
  }
}

void Copies::end_reusable() {
  std::vector<Copy*> on_loan;
  const std::vector<Reusable> ended = take_reusable([&](Copy& copy) {
    if (copy.state.exchange(Copy::kEnded) > Copy::kEnded) {
      on_loan.push_back(&copy);
    }
    return true;
  });
  for (const Reusable& each : ended) {
    instance_.end_loan(each.first_pointer);
  }
  try {
    for (Copy* copy : on_loan) {
      copy->memory.reusable->take_back();
    }
  } catch (const Fault& fault) {
    instance_.terminate(fault);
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
  // Its thread may be about to lend it anew, unless this reference comes first. So the state is read again after that.
  const std::lock_guard lock(reusable_mutex_);
  for (const Reusable& each : reusable_) {
    if (pointer > Copy::kEnded && each.copy->state == pointer) {
      std::shared_ptr<Copy> copy = each.copy;
      return copy->state == pointer ? copy : nullptr;
    }
  }
  return nullptr;
}

bool Copies::lend_again(Copy& copy, std::uint64_t thread) {
  const std::lock_guard lock(shards_[thread % shards_.size()].mutex);
  copy.is_idle = false;
  return copy.is_on_loan();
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
      copy->state.store(Copy::kEnded, std::memory_order_release);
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

bool Copies::end(Copy& copy, std::uint64_t thread) {
  if (!copy.is_reusable) {
    return end(copy.memory.pointer, thread);
  }
  const std::vector<Reusable> ended =
      take_reusable([&](Copy& each) { return &each == &copy && copy.change_state(copy.memory.pointer, Copy::kEnded); });
  for (const Reusable& each : ended) {
    instance_.end_loan(each.first_pointer);
    each.copy->memory.reusable->take_back();
  }
  return !ended.empty();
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
