// What the boundary keeps for each thread of the operating system. A virtual thread cannot leave its carrier while it
// is in a native method, so it uses its carrier's.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "jvm/boundary/call/monitors.h"
#include "jvm/boundary/handles/locals.h"
#include "jvm/boundary/resources/arrays_in_place.h"
#include "jvm/boundary/resources/spare_copies.h"
#include "libcheri-jni/support/grace_period.h"

namespace cheri_jni::boundary {

// The part that other threads read, to wait until this one has stopped using something.
struct alignas(64) ThreadPresence {
  Presence arrays;   // See ArraysInPlace.
  Presence members;  // See MemberScope.
};
inline ThreadRecords<ThreadPresence> thread_presences;

class ThreadState {
 public:
  static ThreadState& current() {
    ThreadState* state = current_;
    return state != nullptr ? *state : create();
  }

  const std::uint64_t number = ++last_number_;  // No other thread ever has it.
  ThreadPresence& presence = thread_presences.take();
  std::uint32_t frame = 0;  // Each call and each PushLocalFrame adds one.
  Locals locals;
  ArraysInPlace arrays{number, presence.arrays};
  SpareCopies spare_copies;
  Monitors monitors;
  std::unique_ptr<Host> fast_path_host;
  std::int64_t bytes_until_sample = 0;  // See allocations.h.

 private:
  ThreadState() = default;
  ~ThreadState() {
    presence.arrays.leave();  // The thread may have ended inside a call.
    presence.members.leave();
    ThreadRecords<ThreadPresence>::give_back(presence);
  }

  [[gnu::noinline]] static ThreadState& create() {
    struct Owner {
      ~Owner() { delete std::exchange(current_, nullptr); }
    };
    static thread_local const Owner owner;
    return *(current_ = new ThreadState);
  }

  static inline std::atomic<std::uint64_t> last_number_ = 0;
  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local ThreadState* current_ = nullptr;
};

// Brackets a JNI function that takes a field or method ID. They nest.
//
// A reference keeps its object's class loaded, but an ID does not: a sandbox may present one at any time. So when a
// class has been unloaded its IDs end first, and its records are freed once every scope that was open has closed.
class MemberScope {
 public:
  explicit MemberScope(ThreadState& thread)
      : presence_(thread.presence.members), is_outermost_(presence_.place.load(std::memory_order_relaxed) == 0) {
    constexpr Place kUsingMembers = 2;
    if (is_outermost_) {
      presence_.enter(kUsingMembers);
    }
  }
  MemberScope(const MemberScope&) = delete;
  ~MemberScope() {
    if (is_outermost_) {
      presence_.leave();
    }
  }

 private:
  Presence& presence_;
  const bool is_outermost_;
};

}  // namespace cheri_jni::boundary
