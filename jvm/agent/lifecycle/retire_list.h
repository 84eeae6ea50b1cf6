// Instances that no new call can find. Each is freed once its last call has left.
#pragma once

#include <jni.h>

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>

#include "jvm/agent/instance/sandbox_instance.h"

namespace cheri_jni::agent {

// Thread-safe.
class RetireList {
 public:
  // Closes it too.
  void add(std::shared_ptr<SandboxInstance> instance);

  // These two are called with no lock held, and leave a pending exception pending. Finishing runs other sandboxes'
  // code, so it is not for the path of a call.
  void free_idle(JNIEnv* env);  // Except those that owe their finish.
  void finish_idle(JNIEnv* env);

  [[nodiscard]] bool any_owes_finish();

  // From the scanner. After many instances have gone, makes the C library give their memory back to the system.
  void trim_memory();

 private:
  Instances snapshot();

  std::mutex mutex_;
  Instances instances_;
  std::atomic<std::size_t> freed_since_trim_ = 0;
  std::size_t freed_at_last_tick_ = 0;
};

[[clang::no_destroy]] inline RetireList retire_list;

}  // namespace cheri_jni::agent
