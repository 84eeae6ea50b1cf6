// The references that one call can name: its local ones, in frames, and its instance's global ones.
#pragma once

#include <jni.h>

#include <cstdint>

#include "jvm/boundary/call/thread_state.h"
#include "jvm/boundary/handles/object.h"
#include "jvm/boundary/resources/resource_table.h"

namespace cheri_jni::boundary {

class CallReferences {
 public:
  // Opens the call's first frame.
  CallReferences(ThreadState& thread, InstanceResources& owner)
      : thread_(thread),
        owner_(owner),
        epoch_(owner.quota.epoch()),
        outer_locals_(thread.locals.size()),
        first_frame_(++thread.frame) {
    thread.locals.open(arguments_);
  }

  // For the thread's outermost call, after `close`.
  void open_again() {
    thread_.frame = first_frame_;
    thread_.locals.open(arguments_);
  }

  [[nodiscard]] ThreadState& thread() const { return thread_; }
  [[nodiscard]] std::uint32_t first_frame() const { return first_frame_; }

  // The instance's, as of the start of the JNI function in progress. See Quota.
  [[nodiscard]] std::uint64_t epoch() const { return epoch_; }
  void catch_up_with_epoch() { epoch_ = owner_.quota.epoch(); }

  // Null unless the handle is a local reference that this very call was given, and that has not ended.
  [[nodiscard, gnu::always_inline]] Local* find_own(Untrusted<jobject> handle) {
    Local* local = arguments_.find(handle.unchecked());
    local = local != nullptr ? local : thread_.locals.find_in_table(handle.unchecked());
    return local != nullptr && local->epoch == epoch_ && local->frame >= first_frame_ ? local : nullptr;
  }

  // Throws Fault unless the handle is valid or null.
  [[nodiscard, gnu::always_inline]] Object unseal_or_null(JNIEnv* env, Untrusted<jobject> handle) {
    if (Local* local = find_own(handle)) [[likely]] {
      return {env, *local};
    }
    return unseal_other(env, handle.unchecked());
  }
  [[nodiscard]] bool is_valid(Untrusted<jobject> handle);

  // For a reference that the JVM has passed in a register, and for one on the stack.
  [[gnu::always_inline]] Word seal_register(Word handle, jobject object, const ObjectFacts& facts) {
    arguments_.add(handle, object, epoch_, first_frame_, facts);
    return handle;
  }
  Word seal_stack_argument(jobject object, const ObjectFacts& facts) {
    Local& local = thread_.locals.add(object, epoch_, first_frame_);
    local.is_argument = true;
    local.facts = facts;
    return local.handle;
  }

  // Takes over one of the JVM's local references. This and `push_frame` throw Fault at the policy's limit.
  Word seal(jobject local, const ObjectFacts& facts);
  void remove(JNIEnv* env, Local& local);

  void push_frame();
  bool pop_frame(JNIEnv* env);  // Says whether one had been pushed.
  [[nodiscard]] std::uint64_t in_use() const {
    return thread_.locals.size() - outer_locals_ + (thread_.frame - first_frame_);
  }

  // Outside a native method nothing else would free the JVM's local references.
  void delete_all(JNIEnv* env);

  // Ends the handles. The JVM frees a native method's own local references, and one of them may be its result.
  [[gnu::always_inline]] void close() noexcept {
    while (thread_.locals.newest()->frame >= first_frame_) {
      thread_.locals.remove(*thread_.locals.newest());
    }
    thread_.locals.trim();
    thread_.locals.close(arguments_);
    thread_.frame = first_frame_ - 1;
  }

 private:
  Object unseal_other(JNIEnv* env, Word handle);
  [[nodiscard]] ThreadState& thread_with_room() const;  // For one more reference or frame.

  ThreadState& thread_;
  InstanceResources& owner_;
  std::uint64_t epoch_;
  const std::size_t outer_locals_;
  const std::uint32_t first_frame_;
  ArgumentLocals arguments_;
};

}  // namespace cheri_jni::boundary
