#include "jvm/agent/lifecycle/retire_list.h"

#include <malloc.h>

#include <algorithm>
#include <utility>

#include "jvm/agent/instance/call_records.h"
#include "jvm/agent/lifecycle/normal_end.h"
#include "jvm/jdk/jni_support.h"

namespace cheri_jni::agent {

void RetireList::add(std::shared_ptr<SandboxInstance> instance) {
  instance->status().close();
  const std::lock_guard lock(mutex_);
  instances_.push_back(std::move(instance));
}

void RetireList::free_idle(JNIEnv* env) {
  std::unique_lock lock(mutex_);
  Instances instances = std::exchange(instances_, {});
  lock.unlock();
  if (instances.empty()) {
    return;
  }
  const ExceptionSetAside set_aside(env);
  const GracePeriod calls = await_calls();
  for (std::shared_ptr<SandboxInstance>& instance : instances) {
    if (calls.awaits(instance->place()) || !instance->dispose()) {
      add(std::move(instance));
    } else {
      ++freed_since_trim_;
    }
  }
}

void RetireList::finish_idle(JNIEnv* env) {
  for (const auto& instance : snapshot()) {
    finish_if_idle(env, *instance);
  }
}

bool RetireList::any_owes_finish() { return std::ranges::any_of(snapshot(), &SandboxInstance::owes_finish); }

void RetireList::trim_memory() {
  constexpr std::size_t kWorthTrimming = 1000;
  // Only in a tick in which none was freed, as until then the memory is likely to be used again.
  const std::size_t freed = freed_since_trim_;
  if (std::exchange(freed_at_last_tick_, freed) == freed && freed >= kWorthTrimming) {
    freed_since_trim_ -= freed;
    malloc_trim(0);
  }
}

Instances RetireList::snapshot() {
  const std::lock_guard lock(mutex_);
  return instances_;
}

}  // namespace cheri_jni::agent
