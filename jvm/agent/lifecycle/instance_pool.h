// Instances for Method scope. Recycling one is much cheaper than making one.
#pragma once

#include <jni.h>

#include <memory>
#include <mutex>
#include <utility>

#include "jvm/agent/instance/sandbox_instance.h"
#include "jvm/agent/lifecycle/retire_list.h"

namespace cheri_jni::agent {

// Thread-safe.
class InstancePool {
 public:
  explicit InstancePool(SandboxBase& sandbox) : sandbox_(sandbox) {}

  // One that has not started.
  std::shared_ptr<SandboxInstance> take() {
    if (const std::lock_guard lock(mutex_); !unused_.empty()) {
      std::shared_ptr<SandboxInstance> instance = std::move(unused_.back());
      unused_.pop_back();
      return instance;
    }
    return SandboxInstance::create(sandbox_, nullptr);
  }

  // Once the call has left it.
  void give_back(JNIEnv* env, std::shared_ptr<SandboxInstance> instance) {
    if (instance->recycle(env)) {
      if (const std::lock_guard lock(mutex_); unused_.size() < kMostUnused && !sandbox_.domain.has_ended) {
        unused_.push_back(std::move(instance));
        return;
      }
    }
    retire_list.add(std::move(instance));
    retire_list.free_idle(env);
  }

  void retire_unused() {
    const std::lock_guard lock(mutex_);
    for (std::shared_ptr<SandboxInstance>& instance : std::exchange(unused_, {})) {
      retire_list.add(std::move(instance));
    }
  }

 private:
  // Enough for the calls that run at once on a large machine. A burst beyond that leaves nothing behind.
  static constexpr std::size_t kMostUnused = 64;

  SandboxBase& sandbox_;
  std::mutex mutex_;
  Instances unused_;
};

}  // namespace cheri_jni::agent
