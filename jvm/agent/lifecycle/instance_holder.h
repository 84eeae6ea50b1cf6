// Holds the current instance of a scope that keeps its state between calls: a sandbox's Global one, or an object's.
#pragma once

#include <jni.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "jvm/agent/instance/call_records.h"
#include "jvm/agent/instance/sandbox_instance.h"

namespace cheri_jni::agent {

// A reset makes a new instance and retires the old, so no call ever waits for a thread that is stuck in the old one.
class InstanceHolder {
 public:
  using Starter = std::function<void(SandboxInstance&)>;

  explicit InstanceHolder(SandboxBase& sandbox) : sandbox_(sandbox) {}

  [[nodiscard]] SandboxBase& sandbox() const { return sandbox_; }

  // Enters the instance if it has started and is open. Takes no lock.
  [[nodiscard]] SandboxInstance* try_enter(CurrentCall& call) {
    SandboxInstance* instance = call.try_enter(ready_);
    // After entering, so that whoever closes it either sees this call or is seen by it.
    if (instance != nullptr && instance->status().is_closed()) [[unlikely]] {
      call.leave();
      return nullptr;
    }
    return instance;
  }

  // Enters the instance, first making one and running `start` in it if need be. Throws Fault or SetupError, and among
  // those the last instance's fault if no call has thrown it.
  SandboxInstance& enter(CurrentCall& call, const Starter& start);

  // If the instance is closed, retires it and makes its successor, which starts at the next call.
  void renew();

  // Java has asked for a fresh instance, so the next call need not say that the old one failed.
  void forget_fault();

  // The fault that the next call would throw, which then no longer does.
  std::unique_ptr<Fault> take_unthrown_fault();

  // Retires the instance, with no successor. Gives it, or null.
  std::shared_ptr<SandboxInstance> retire();

  // The instance, if it has started or is starting.
  std::shared_ptr<SandboxInstance> current();

  // That, and those that it replaced and that calls may still be in.
  Instances current_and_replaced();

 private:
  void await_starter(std::unique_lock<std::mutex>& lock);
  bool run_starter(SandboxInstance& instance, const Starter& start, std::unique_lock<std::mutex>& lock);
  void replace_if_closed();

  SandboxBase& sandbox_;
  std::atomic<SandboxInstance*> ready_ = nullptr;  // `instance_`, once it has started.

  std::mutex mutex_;
  std::condition_variable started_;
  std::shared_ptr<SandboxInstance> instance_;
  std::shared_ptr<SandboxInstance> predecessor_;  // Until a call has looked for its unthrown fault.
  std::vector<std::weak_ptr<SandboxInstance>> replaced_;
  SandboxInstance* starting_ = nullptr;  // Its starter's call keeps it alive.
  std::thread::id starter_;
  std::chrono::seconds longest_wait_{1};
};

}  // namespace cheri_jni::agent
