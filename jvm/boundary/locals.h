// The local references of all the calls in progress on one thread.
#pragma once

#include <jni.h>

#include <cstdint>
#include <deque>
#include <vector>

#include "jvm/boundary/handle.h"

namespace cheri_jni::boundary {

struct Local {
  Word handle = 0;
  std::uint64_t epoch = 0;  // Of the realm that it was given to.
  jobject object = nullptr;
  Local* older = nullptr;  // In order of creation; also links the unused ones.
  Local* newer = nullptr;
  std::uint32_t frame = 0;
  bool is_argument = false;       // `object` points into the JVM's stack frame, and is not ours to delete.
  bool is_unconstructed = false;  // From AllocObject, and no constructor has been called through this handle.
  Knowledge knowledge;
};

// A Local never moves. Handles are picked so that each falls in a free slot, so finding one takes a single probe.
class Locals {
 public:
  Locals() { reset(); }
  Locals(const Locals&) = delete;

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] Local* newest() { return ring_.older; }  // With none left, a Local whose frame is zero.

  [[nodiscard]] Local* find(Word handle) const {
    Local* local = slots_[slot_for(handle, mask_)];
    return local != nullptr && local->handle == handle ? local : nullptr;
  }

  Local& add(jobject object, std::uint64_t epoch, std::uint32_t frame) {
    make_room();
    Word handle = 0;
    do {
      handle = source_.next(HandleKind::kLocal);
    } while (slots_[slot_for(handle, mask_)] != nullptr);
    return add_as(handle, object, epoch, frame);
  }

  // For a new handle whose slot is free, as those of a few in a row from one batch are in an empty table.
  [[gnu::always_inline]] Local& add_as(Word handle, jobject object, std::uint64_t epoch, std::uint32_t frame) {
    make_room();
    Local* local = unused_;
    unused_ = local->older;
    *local = {.handle = handle,
              .epoch = epoch,
              .object = object,
              .older = ring_.older,
              .newer = &ring_,
              .frame = frame,
              .knowledge = {}};
    ring_.older->newer = local;
    ring_.older = local;
    slots_[slot_for(handle, mask_)] = local;
    ++size_;
    return *local;
  }

  void remove(Local& local) {
    slots_[slot_for(local.handle, mask_)] = nullptr;
    local.older->newer = local.newer;
    local.newer->older = local.older;
    local.older = unused_;
    unused_ = &local;
    --size_;
  }

  // Gives back the memory of a call that made very many.
  void trim() {
    if (mask_ > kLargestIdleMask && size_ == 0) [[unlikely]] {
      reset();
    }
  }

 private:
  static constexpr std::size_t kLargestIdleMask = 4095;

  void make_room() {
    if (unused_ == nullptr) [[unlikely]] {
      grow();
    }
  }
  void grow();
  void reset();

  std::vector<Local*> slots_;  // At most half full.
  std::size_t mask_ = 0;
  std::size_t size_ = 0;
  Local* unused_ = nullptr;
  HandleSource source_;
  Local ring_;
  std::deque<Local> storage_;
};

}  // namespace cheri_jni::boundary
