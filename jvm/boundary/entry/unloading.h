// Frees what the boundary knows of classes that have been unloaded.
//
// A reference keeps its object's class loaded, but an ID does not: a sandbox may present one at any time. So the IDs
// end first, and the records go once every JNI function that could have unsealed one has returned.
#pragma once

#include <jni.h>

#include "jvm/boundary/call/thread_state.h"
#include "libcheri-jni/support/fence.h"

namespace cheri_jni::boundary {

// Brackets a JNI function that takes a field or method ID. They nest.
class MemberUse {
 public:
  MemberUse() : thread_(ThreadState::current()), outer_(thread_.member_use.load(std::memory_order_relaxed)) {
    if (outer_ == 0) {
      thread_.member_use.store(++thread_.member_uses, std::memory_order_relaxed);
    }
    light_fence();
  }
  MemberUse(const MemberUse&) = delete;
  ~MemberUse() { thread_.member_use.store(outer_, std::memory_order_release); }

 private:
  ThreadState& thread_;
  const std::uint64_t outer_;
};

// From time to time, on one thread.
void forget_unloaded_classes(JNIEnv* env);

}  // namespace cheri_jni::boundary
