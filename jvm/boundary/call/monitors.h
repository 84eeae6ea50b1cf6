// The monitors that sandboxes have entered on one thread.
//
// A monitor that is still held when its call returns is "kept": it stays locked until a later call of the same instance
// exits it. If the instance ends or is revoked first, the monitor is an "orphan". Only the Java thread that owns a
// monitor can exit it, so orphans are exited when that thread next leaves a sandbox, or ends.
#pragma once

#include <jni.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "jvm/boundary/call/state.h"

namespace cheri_jni::boundary {

// The instance has ended. The JNI function just returns, and the instance then reports the cause.
struct InstanceEnded {};

// `call` is a call's first frame.
class Monitors {
 public:
  // Whether any thread keeps a monitor.
  [[nodiscard]] static bool are_any_kept() { return threads_that_keep_.load(std::memory_order_relaxed) != 0; }

  [[nodiscard]] bool may_hold_any() const { return !held_.empty() || are_any_kept(); }

  // Makes orphans of all that the JNI context keeps, before it is destroyed or reused. Says whether there may be any.
  static bool disown(const ContextState& context) noexcept;

  // Nothing can interrupt the JVM's wait for a monitor, not even a timeout. So a thread that holds others first watches
  // until the monitor is free, or the instance has ended; and it throws Fault rather than close a cycle of sandboxes'
  // threads. `made_bytes` is the object's size, if the sandbox made it.
  jint enter(JNIEnv* env, const Permitted<Locking>& locking, std::uint64_t made_bytes, const ContextState& context,
             std::uint32_t call);

  // Throws JavaThrew unless the JNI context entered it. The JVM would also exit a monitor that Java entered, which
  // compiled code does not survive.
  jint exit(JNIEnv* env, jobject object, const ContextState& context);

  // When a call ends. Its monitors are kept if `may_keep`. Otherwise they are exited, with all that its JNI context
  // keeps here.
  void leave(JNIEnv* env, const ContextState& context, std::uint32_t call, bool may_keep) noexcept;

  void exit_orphans(JNIEnv* env) noexcept;

 private:
  class Wait;

  struct Held {
    GlobalReference object;
    const ContextState* context;  // May have been destroyed, if the monitor is kept.
    std::uint64_t epoch;
    std::string sandbox;  // Its name, for the log. Set once it is kept.
    std::uint64_t made_bytes;
    std::uint32_t call;  // Zero once it is kept.
  };

  [[nodiscard]] bool holds(JNIEnv* env, jobject object) const;
  [[nodiscard]] Held admit(JNIEnv* env, jobject object, std::uint64_t made_bytes, const ContextState& context,
                           std::uint32_t call) const;

  // Between calls a virtual thread may change carriers, so kept monitors are stored with the Java thread.
  bool fetch_kept();  // Says whether the thread has such a store.
  void store_kept(JNIEnv* env);
  static void watch_thread_ends(JNIEnv* env);

  static inline std::atomic<std::size_t> threads_that_keep_ = 0;

  std::vector<Held> held_;
};

}  // namespace cheri_jni::boundary
