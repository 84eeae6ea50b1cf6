// Finds the pointers from before a restart among a call's arguments, before the library's code runs. If it got to use
// one, it might be holding a lock, and only another restart would free that.
#pragma once

#include <jni.h>

#include <array>
#include <atomic>
#include <mutex>

#include "jvm/agent/restart/call_arguments.h"

namespace cheri_jni::agent {

// The fields from which a sandbox's C code has been seen to read its pointers. Thread-safe.
class PointerFields {
 public:
  void add(JNIEnv* env, jobject holder, jfieldID field);

  // A stale pointer that the call would read from an object, or 0.
  [[nodiscard]] Word find_stale(JNIEnv* env, SandboxInstance& instance, const BoundMethod& method,
                                CallArguments& arguments) const;

 private:
  struct Field {
    GlobalReference type;  // Weak.
    jfieldID id = nullptr;
  };

  [[nodiscard]] Word find_in(JNIEnv* env, SandboxInstance& instance, jobject object) const;

  std::mutex mutex_;  // For adding.
  std::array<Field, 64> fields_;
  std::atomic<std::size_t> count_ = 0;
};

}  // namespace cheri_jni::agent
