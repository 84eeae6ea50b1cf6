// The local references of all the calls in progress on one thread.
#pragma once

#include <jni.h>

#include <array>
#include <cstdint>
#include <deque>
#include <vector>

#include "jvm/boundary/handles/handle.h"
#include "libcheri-jni/abi/arguments.h"

namespace cheri_jni::boundary {

struct Local {
  Word handle = 0;
  std::uint64_t epoch = 0;  // Of the JNI context that it was given to.
  jobject object = nullptr;
  Local* older = nullptr;  // In order of creation; also links the unused ones.
  Local* newer = nullptr;
  std::uint32_t frame = 0;
  bool is_argument = false;       // `object` points into the JVM's stack frame, and is not ours to delete.
  bool is_unconstructed = false;  // From AllocObject, and no constructor has been called through this handle.
  ObjectFacts facts;
};

// A Local never moves. Handles are picked so that each falls in a free slot, so finding one takes a single probe.
// The arguments of a call on the fast path have their handles already, and are few, so they are kept apart.
class Locals {
 public:
  Locals() { reset(); }
  Locals(const Locals&) = delete;

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] Local* newest() { return ring_.older; }  // With none left, a Local whose frame is zero.

  [[nodiscard]] Local* find(Word handle) {
    for (std::size_t index = 0; index < fast_path_argument_count_; ++index) {
      if (fast_path_arguments_[index].handle == handle) {
        return &fast_path_arguments_[index];
      }
    }
    Local* local = slots_[slot_for(handle, mask_)];
    return local != nullptr && local->handle == handle ? local : nullptr;
  }

  [[gnu::always_inline]] Local& add(jobject object, std::uint64_t epoch, std::uint32_t frame) {
    if (unused_ == nullptr) [[unlikely]] {
      grow();
    }
    Word handle = 0;
    do {
      handle = source_.next(HandleKind::kLocal);
    } while (slots_[slot_for(handle, mask_)] != nullptr);
    Local* local = unused_;
    unused_ = local->older;
    *local = {.handle = handle,
              .epoch = epoch,
              .object = object,
              .older = ring_.older,
              .newer = &ring_,
              .frame = frame,
              .facts = {}};
    ring_.older->newer = local;
    ring_.older = local;
    slots_[slot_for(handle, mask_)] = local;
    ++size_;
    return *local;
  }

  // The caller fills in the first `count`.
  [[nodiscard]] Local* fast_path_arguments() { return fast_path_arguments_.data(); }
  void set_fast_path_argument_count(std::size_t count) { fast_path_argument_count_ = count; }

  void remove(Local& local) {
    if (local.newer == nullptr) {
      local.epoch = 0;  // A fast path's argument. No JNI context has this epoch.
      return;
    }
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

  void grow();
  void reset();

  std::vector<Local*> slots_;  // At most half full.
  std::size_t mask_ = 0;
  std::size_t size_ = 0;
  Local* unused_ = nullptr;
  HandleSource source_;
  Local ring_;
  std::size_t fast_path_argument_count_ = 0;
  std::array<Local, abi::kIntegerRegisters - 1> fast_path_arguments_;
  std::deque<Local> storage_;
};

}  // namespace cheri_jni::boundary
