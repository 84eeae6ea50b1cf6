// The local references of all the calls in progress on one thread.
#pragma once

#include <jni.h>

#include <cstdint>
#include <deque>
#include <utility>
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

// The references that one call gets in registers. They are few and end together, so they stay out of the table.
class ArgumentLocals {
 public:
  ArgumentLocals() {}  // NOLINT(modernize-use-equals-default): a call must not spend time on zeroing them.
  ArgumentLocals(const ArgumentLocals&) = delete;

  [[gnu::always_inline]] void add(Word handle, jobject object, std::uint64_t epoch, std::uint32_t frame,
                                  const ObjectFacts& facts) {
    new (&locals_[count_++])
        Local{.handle = handle, .epoch = epoch, .object = object, .frame = frame, .is_argument = true, .facts = facts};
  }

  [[nodiscard, gnu::always_inline]] Local* find(Word handle) {
    for (std::size_t index = 0; index < count_; ++index) {
      if (locals_[index].handle == handle) {
        return &locals_[index];
      }
    }
    return nullptr;
  }

 private:
  friend class Locals;

  ArgumentLocals* outer_;
  std::size_t count_;
  union {
    Local locals_[abi::kIntegerRegisters - 1];  // The JNIEnv has the first register.
  };
};

// A Local never moves. Handles are picked so that each falls in a free slot, so finding one takes a single probe.
class Locals {
 public:
  Locals() { reset(); }
  Locals(const Locals&) = delete;

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] Local* newest() { return ring_.older; }  // With none left, a Local whose frame is zero.

  [[nodiscard]] Local* find_in_table(Word handle) {
    Local* local = slots_[slot_for(handle, mask_)];
    return local != nullptr && local->handle == handle ? local : nullptr;
  }
  [[nodiscard]] Local* find(Word handle);  // Among the arguments too.

  // Around each call. They nest. Closing the outermost again does nothing.
  void open(ArgumentLocals& arguments) {
    arguments.outer_ = std::exchange(arguments_, &arguments);
    arguments.count_ = 0;
  }
  void close(const ArgumentLocals& arguments) { arguments_ = arguments.outer_; }

  [[gnu::always_inline]] Word new_handle() { return source_.next(HandleKind::kLocal); }

  [[gnu::always_inline]] Local& add(jobject object, std::uint64_t epoch, std::uint32_t frame) {
    if (unused_ == nullptr) [[unlikely]] {
      grow();
    }
    Word handle = 0;
    do {
      handle = new_handle();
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

  void remove(Local& local) {
    if (local.newer == nullptr) {
      local.epoch = 0;  // It is not in the table. No JNI context has this epoch.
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
  ArgumentLocals* arguments_ = nullptr;  // The innermost call's.
  std::deque<Local> storage_;
};

}  // namespace cheri_jni::boundary
