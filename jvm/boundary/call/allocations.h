// The arrays and strings that a sandbox has the JVM make. Those that one call makes count against the sandbox's memory
// limit for as long as they are alive, and a sandbox that makes many may not take the last of the Java heap.
//
// Large objects are watched one by one. Small ones are sampled at random, each standing for those around it.
#pragma once

#include <jni.h>

#include <cstdint>
#include <vector>

#include "jvm/boundary/call/thread_state.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni::boundary {

// One call's.
class Allocations {
 public:
  class Room {
    friend Allocations;
    explicit Room(std::uint64_t weight) : weight_(weight) {}
    std::uint64_t weight_;
  };

  static void prepare(JNIEnv* env);

  // What an object of this size counts for. If that is zero, the two below are not needed.
  static std::uint64_t weigh(ThreadState& thread, std::uint64_t limit, std::uint64_t bytes);

  // Before and after making it. The first may collect garbage, and throws Fault.
  [[nodiscard]] Room find_room(JNIEnv* env, const ContextState& context, std::uint64_t weight);
  void add(JNIEnv* env, jobject made, Word handle, Room room);

 private:
  struct Made {
    GlobalReference object;  // Weak.
    Word handle;
    std::uint64_t weight;
  };

  void require_within_limit(JNIEnv* env, std::uint64_t limit, std::uint64_t weight);
  void forget_collected(JNIEnv* env);

  std::vector<Made> objects_;
  std::uint64_t total_ = 0;
  std::uint64_t next_look_ = 0;  // By `total_`.
};

}  // namespace cheri_jni::boundary
