#include "jvm/boundary/handles/locals.h"

namespace cheri_jni::boundary {

Local* Locals::find(Word handle) {
  Local* local = find_in_table(handle);
  for (ArgumentLocals* each = arguments_; local == nullptr && each != nullptr; each = each->outer_) {
    local = each->find(handle);
  }
  return local;
}

// Handles in different slots stay in different slots when the table doubles.
[[gnu::noinline]] void Locals::grow() {
  if (2 * storage_.size() >= slots_.size()) {
    slots_ = std::vector<Local*>(2 * slots_.size());
    mask_ = slots_.size() - 1;
    for (Local* local = ring_.older; local != &ring_; local = local->older) {
      slots_[slot_for(local->handle, mask_)] = local;
    }
  }
  unused_ = &storage_.emplace_back();
}

[[gnu::noinline]] void Locals::reset() {
  constexpr std::size_t kInitialSlots = 64;
  slots_ = std::vector<Local*>(kInitialSlots);
  mask_ = kInitialSlots - 1;
  storage_ = std::deque<Local>();
  unused_ = nullptr;
  ring_.older = &ring_;
  ring_.newer = &ring_;
}

}  // namespace cheri_jni::boundary
