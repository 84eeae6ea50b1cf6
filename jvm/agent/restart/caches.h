// The static maps in which a library's Java half caches pointers, as JNA does for callbacks. Its profile names them.
// Once they are empty, the half asks the new instance.
#pragma once

#include <jni.h>

#include <mutex>
#include <string>
#include <vector>

#include "jvm/agent/instance/bound_method.h"

namespace cheri_jni::agent {

// Thread-safe.
class Caches {
 public:
  // For a method's first calls.
  void note_call(JNIEnv* env, const BoundMethod& method);

  // The first empties them unless that has been done. The second does so only for the instance that filled them, as a
  // later one may be using what they hold. A pending exception stays pending.
  void hand_over_to(JNIEnv* env, const SandboxInstance& starting);
  void clear_for(JNIEnv* env, const SandboxInstance* ended);

 private:
  struct Half {
    const Profile* profile;
    std::string prefix;      // Of a copy that was shaded into another package.
    GlobalReference member;  // Weak. One of its classes.
  };

  std::mutex mutex_;
  std::vector<Half> halves_;
  const SandboxInstance* filler_ = nullptr;  // Only compared.
};

}  // namespace cheri_jni::agent
