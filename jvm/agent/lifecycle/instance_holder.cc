#include "jvm/agent/lifecycle/instance_holder.h"

#include <utility>

#include "jvm/agent/lifecycle/retire_list.h"
#include "jvm/jdk/introspection.h"

namespace cheri_jni::agent {

SandboxInstance& InstanceHolder::enter(CurrentCall& call, const Starter& start) {
  std::unique_lock lock(mutex_);
  while (true) {
    call.leave();
    await_starter(lock);
    if (starting_ == nullptr) {
      replace_if_closed();
      if (const std::shared_ptr<SandboxInstance> old = std::move(predecessor_)) {
        if (const std::unique_ptr<Fault> fault = old->status().take_unthrown_fault()) {
          throw Fault(*fault);
        }
      }
      if (instance_ == nullptr) {
        instance_ = SandboxInstance::create(sandbox_, nullptr);
      }
    }
    // JNI_OnLoad may call Java code that calls this sandbox. As on plain JNI, that finds it half set up.
    SandboxInstance& instance = starting_ != nullptr ? *starting_ : *instance_;
    call.enter(instance);
    if (starting_ != nullptr || ready_ == &instance || run_starter(instance, start, lock)) {
      return instance;
    }
  }
}

// A starter's FindClass may be waiting for the very class that this thread is initialising. So after a while such a
// thread takes over, with a new instance. The wait doubles each time, so that a start that is only slow does finish.
void InstanceHolder::await_starter(std::unique_lock<std::mutex>& lock) {
  constexpr int kWholeStack = 4096;
  const auto may_proceed = [&] { return starting_ == nullptr || starter_ == std::this_thread::get_id(); };
  while (!may_proceed()) {
    const SandboxInstance* awaited = starting_;
    if (!started_.wait_for(lock, longest_wait_, may_proceed) && starting_ == awaited &&
        jdk::innermost_initializer(kWholeStack) != nullptr) {
      std::exchange(starting_, nullptr)->status().close();
      longest_wait_ *= 2;
    }
  }
}

// False if another thread took over.
bool InstanceHolder::run_starter(SandboxInstance& instance, const Starter& start, std::unique_lock<std::mutex>& lock) {
  starting_ = &instance;
  starter_ = std::this_thread::get_id();
  const auto end_start = [&] {
    lock.lock();
    if (starting_ != &instance) {
      return false;
    }
    starting_ = nullptr;
    started_.notify_all();
    return true;
  };
  lock.unlock();
  try {
    start(instance);
  } catch (...) {
    if (const Fault fault = current_fault(); fault.reason() == Reason::kUnavailable) {
      instance.status().close();  // One that could not be set up had no state to lose.
    } else {
      instance.status().fail_in_call(fault);
    }
    end_start();
    throw;
  }
  if (!end_start()) {
    return false;
  }
  if (instance_.get() == &instance) {
    ready_.store(&instance, std::memory_order_release);
  }
  return true;
}

void InstanceHolder::replace_if_closed() {
  if (instance_ != nullptr && instance_->status().is_closed()) {
    ready_ = nullptr;
    std::erase_if(replaced_, [](const auto& old) { return old.expired(); });
    replaced_.push_back(instance_);
    predecessor_ = instance_;
    retire_list.add(std::exchange(instance_, SandboxInstance::create(sandbox_, instance_.get())));
  }
}

void InstanceHolder::renew() {
  const std::lock_guard lock(mutex_);
  try {
    replace_if_closed();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next call tries again, and reports the cause.
  }
}

void InstanceHolder::forget_fault() {
  const std::lock_guard lock(mutex_);
  predecessor_ = nullptr;
}

std::unique_ptr<Fault> InstanceHolder::take_unthrown_fault() {
  renew();
  const std::lock_guard lock(mutex_);
  return predecessor_ != nullptr ? predecessor_->status().take_unthrown_fault() : nullptr;
}

std::shared_ptr<SandboxInstance> InstanceHolder::retire() {
  const std::lock_guard lock(mutex_);
  ready_ = nullptr;
  predecessor_ = nullptr;
  if (instance_ != nullptr) {
    retire_list.add(instance_);
  }
  return std::move(instance_);
}

std::shared_ptr<SandboxInstance> InstanceHolder::current() {
  const std::lock_guard lock(mutex_);
  return ready_ == instance_.get() || starting_ == instance_.get() ? instance_ : nullptr;
}

Instances InstanceHolder::current_and_replaced() {
  Instances instances{current()};
  const std::lock_guard lock(mutex_);
  for (const auto& old : replaced_) {
    instances.push_back(old.lock());
  }
  std::erase(instances, nullptr);
  return instances;
}

}  // namespace cheri_jni::agent
