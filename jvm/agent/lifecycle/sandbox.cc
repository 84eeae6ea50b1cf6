#include "jvm/agent/lifecycle/sandbox.h"

#include <algorithm>
#include <deque>
#include <mutex>

#include "jvm/agent/lifecycle/normal_end.h"
#include "jvm/agent/lifecycle/retire_list.h"

namespace cheri_jni::agent {
namespace {

std::mutex sandboxes_mutex;
[[clang::no_destroy]] std::deque<Sandbox> sandboxes;

}  // namespace

void Sandbox::reset(JNIEnv* env) {
  if (const auto instance = global.current()) {
    instance->status().reset();
    global.renew();
    finish_if_idle(env, *instance);
  }
  global.forget_fault();
  retire_list.free_idle(env);
}

void Sandbox::revoke() {
  for (const auto& instance : global.current_and_replaced()) {
    instance->revoke();
  }
}

void Sandbox::terminate(JNIEnv* env) {
  const Fault cause(Reason::kTerminated, "was terminated from Java");
  for (const auto& instance : global.current_and_replaced()) {
    instance->terminate(cause);
  }
  heavy_fence();  // Makes visible every call that has entered another instance.
  for (const CallInProgress& call : calls_in_progress()) {
    if (&call.instance->sandbox() == this) {
      call.instance->terminate(cause, &call.stay);
    }
  }
  global.renew();
  global.forget_fault();
  retire_list.free_idle(env);
}

void Sandbox::add_figures_to(Figures& figures) const {
  const auto add = [&](Figure figure, std::uint64_t amount) { figures[figure] += static_cast<std::int64_t>(amount); };
  statistics.add_to(figures);
  add(kCalls, calls_made(*this));
  add(kInstances, instance_limit.count());
  for (const auto& instance : SandboxInstance::all_of(*this)) {
    const auto [usage, holdings] = instance->measure();
    add(kMemory, usage.memory);
    add(kReferences, holdings.references);
    add(kBuffers, holdings.buffers);
  }
}

void Sandbox::unload(JNIEnv* env) {
  if (!code.clear()) {
    return;
  }
  if (const auto instance = global.current()) {
    run_jni_on_unload(env, *instance);
  }
  if (const auto instance = global.retire()) {
    allow_for_threads(*instance);
    finish_if_idle(env, *instance);
  }
  initializer_calls.clear();
  retire_list.free_idle(env);
}

void Sandbox::add_alias(const std::string& alias) {
  const std::lock_guard lock(sandboxes_mutex);
  aliases_.push_back(alias);
}

bool Sandbox::answers_to(const std::string& wanted) const {
  const std::lock_guard lock(sandboxes_mutex);
  return name == wanted || std::ranges::find(aliases_, wanted) != aliases_.end();
}

Sandbox& annotated_sandbox(Authority& authority) {
  const std::lock_guard lock(sandboxes_mutex);
  for (Sandbox& sandbox : sandboxes) {
    if (sandbox.name == authority.policy().name && sandbox.origin == Sandbox::Origin::kAnnotation) {
      return sandbox;
    }
  }
  return sandboxes.emplace_back(authority, Sandbox::Origin::kAnnotation, sandboxes.size());
}

Sandbox& new_library_sandbox(Authority& authority) {
  const std::lock_guard lock(sandboxes_mutex);
  return sandboxes.emplace_back(authority, Sandbox::Origin::kLibrary, sandboxes.size());
}

std::vector<Sandbox*> all_sandboxes() {
  const std::lock_guard lock(sandboxes_mutex);
  std::vector<Sandbox*> all;
  all.reserve(sandboxes.size());
  for (Sandbox& sandbox : sandboxes) {
    all.push_back(&sandbox);
  }
  return all;
}

}  // namespace cheri_jni::agent
