// What the boundary keeps for each thread of the operating system. A virtual thread cannot leave its carrier while it
// is in a native method, so it uses its carrier's.
#pragma once

#include <jni.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "jvm/boundary/call/monitors.h"
#include "jvm/boundary/handles/locals.h"
#include "jvm/boundary/resources/arrays_in_place.h"

namespace cheri_jni::boundary {

class ThreadState {
 public:
  static ThreadState& current() {
    ThreadState* state = current_;
    return state != nullptr ? *state : create();
  }

  // `action` may look only at what is constant or atomic.
  static void for_each(const std::function<void(const ThreadState&)>& action);

  const std::uint64_t number;  // No other thread ever has it.
  std::uint32_t frame = 0;     // Each call and each PushLocalFrame adds one.
  Locals locals;
  ArraysInPlace arrays;
  Monitors monitors;
  std::unique_ptr<Host> fast_path_host;  // A Call.
  std::int64_t bytes_until_sample = 0;   // See allocations.h.

  // See unloading.h.
  std::atomic<std::uint64_t> member_use = 0;  // The number of the outermost in progress, or zero.
  std::uint64_t member_uses = 0;

 private:
  explicit ThreadState(std::uint64_t serial) : number(serial), arrays(serial) {}
  static ThreadState& create();

  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local ThreadState* current_ = nullptr;
};

}  // namespace cheri_jni::boundary
