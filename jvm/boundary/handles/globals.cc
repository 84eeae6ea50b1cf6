#include "jvm/boundary/handles/globals.h"

namespace cheri_jni::boundary {

[[gnu::noinline]] void GlobalUnpinner::operator()(Global* global) const {
  if (global->users.fetch_sub(1) == 1) {
    global->reference = {};
    const std::lock_guard lock(global->table->mutex_);
    global->table->unused_.push_back(global);
  }
}

void Globals::grow() {
  constexpr std::size_t kInitialSlots = 8;
  const Slots* old = slots_;
  auto slots = std::make_unique<Slots>(old == nullptr ? kInitialSlots : 2 * old->size());
  for (const auto& global : storage_) {
    if (const Word handle = global->handle; handle != 0) {
      (*slots)[slot_for(handle, slots->size() - 1)] = global.get();
    }
  }
  slots_ = all_slots_.emplace_back(std::move(slots)).get();
}

Global* Globals::take_unused(Quota::Place place) {
  if (unused_.empty()) {
    unused_.push_back(storage_.emplace_back(std::make_unique<Global>()).get());
  }
  Global* global = unused_.back();
  unused_.pop_back();
  global->table = this;
  global->place = std::move(place);
  return global;
}

PinnedGlobal Globals::add(GlobalReference reference, const ObjectFacts& facts, std::uint64_t made_bytes,
                          std::uint64_t epoch) {
  const std::lock_guard lock(mutex_);
  if (slots_ == nullptr || 2 * size_ >= slots_.load()->size()) {
    grow();
  }
  Global* global = take_unused(quota_.admit(epoch));
  Slots& slots = *slots_;
  Word handle = 0;
  do {
    handle = source_.next(reference.is_weak() ? HandleKind::kWeak : HandleKind::kGlobal);
  } while (slots[slot_for(handle, slots.size() - 1)] != nullptr);

  global->was_reported = false;
  global->made_bytes = made_bytes;
  global->reference = std::move(reference);
  global->facts = facts;
  global->handle.store(handle, std::memory_order_release);
  global->users.store(2, std::memory_order_release);
  slots[slot_for(handle, slots.size() - 1)].store(global, std::memory_order_release);
  size_.store(size() + 1, std::memory_order_relaxed);
  made_bytes_.store(this->made_bytes() + made_bytes, std::memory_order_relaxed);
  return PinnedGlobal(global);
}

// The entry may end and be reused at any point until it is pinned, so the handle is compared after that.
PinnedGlobal Globals::find(Word handle) const {
  const Slots* slots = slots_;
  Global* global = slots == nullptr ? nullptr : (*slots)[slot_for(handle, slots->size() - 1)].load();
  if (global == nullptr) {
    return nullptr;
  }
  std::uint32_t users = global->users;
  do {
    if (users == 0) {
      return nullptr;
    }
  } while (!global->users.compare_exchange_weak(users, users + 1));
  PinnedGlobal pinned(global);
  return global->handle == handle ? std::move(pinned) : nullptr;
}

bool Globals::remove(Word handle) {
  PinnedGlobal tables_own;  // Let go after the lock.
  const std::lock_guard lock(mutex_);
  Slots* slots = slots_;
  if (slots == nullptr) {
    return false;
  }
  std::atomic<Global*>& slot = (*slots)[slot_for(handle, slots->size() - 1)];
  if (slot == nullptr || slot.load()->handle != handle) {
    return false;
  }
  tables_own.reset(slot.exchange(nullptr));
  tables_own->handle = 0;
  size_.store(size() - 1, std::memory_order_relaxed);
  made_bytes_.store(made_bytes() - tables_own->made_bytes, std::memory_order_relaxed);
  tables_own->place.reset();
  return true;
}

void Globals::remove_all() {
  std::vector<Word> handles;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& global : storage_) {
      if (const Word handle = global->handle; handle != 0) {
        handles.push_back(handle);
      }
    }
  }
  for (const Word handle : handles) {
    remove(handle);
  }
}

void Globals::list_idle(std::vector<Word>& handles) {
  const std::lock_guard lock(mutex_);
  for (const auto& global : storage_) {
    if (const Word handle = global->handle; handle != 0 && global->users == 1 && !global->was_reported) {
      handles.push_back(handle);
    }
  }
}

bool Globals::report_leak(Word handle) {
  const PinnedGlobal global = find(handle);
  const std::lock_guard lock(mutex_);
  return global && !std::exchange(global->was_reported, true);
}

}  // namespace cheri_jni::boundary
