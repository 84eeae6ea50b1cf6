#include "jvm/agent/lifecycle/sandbox.h"

#include <algorithm>
#include <mutex>

#include "jvm/agent/lifecycle/normal_end.h"
#include "jvm/agent/lifecycle/object_scope.h"
#include "jvm/agent/lifecycle/retire_list.h"

namespace cheri_jni::agent {
namespace {

std::mutex sandboxes_mutex;
[[clang::no_destroy]] std::vector<std::weak_ptr<Sandbox>> sandboxes;  // Each shares its domain's count.

// With the mutex held. The result must outlive that, as it may be the last to keep a domain.
Sandboxes live_sandboxes() {
  Sandboxes live;
  std::erase_if(sandboxes,
                [&](const std::weak_ptr<Sandbox>& known) { return live.emplace_back(known.lock()) == nullptr; });
  std::erase(live, nullptr);
  return live;
}

// With the mutex held. Each thread has a counter for each index, so they are used again.
Sandbox& add_sandbox(const Sandboxes& live, Domain& domain, Authority& authority, Sandbox::Origin origin) {
  std::vector<bool> is_taken(live.size() + 1);
  for (const std::shared_ptr<Sandbox>& each : live) {
    if (each->index < is_taken.size()) {
      is_taken[each->index] = true;
    }
  }
  const std::size_t index = std::find(is_taken.begin(), is_taken.end(), false) - is_taken.begin();
  const auto sandbox = std::make_shared<Sandbox>(domain, authority, origin, index);
  domain.sandboxes.push_back(sandbox);
  sandboxes.emplace_back(std::shared_ptr<Sandbox>(domain.shared_from_this(), sandbox.get()));
  return *sandbox;
}

}  // namespace

Sandbox::Sandbox(Domain& owner, Authority& configured, Origin source, std::size_t number)
    : SandboxBase(owner, configured, source, number), calls_of_predecessors_(calls_made(*this)) {}

void Sandbox::reset(JNIEnv* env) {
  restarts.forgive();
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
  restarts.forget_faults();
  retire_list.free_idle(env);
}

void Sandbox::add_figures_to(Figures& figures) const {
  const auto add = [&](Figure figure, std::uint64_t amount) { figures[figure] += static_cast<std::int64_t>(amount); };
  statistics.add_to(figures);
  add(kCalls, calls_made(*this) - calls_of_predecessors_);
  figures[kState] = std::max(figures[kState], static_cast<std::int64_t>(restarts.state()));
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
  restarts.set_up.clear();
  retire_list.free_idle(env);
}

void Sandbox::end(JNIEnv* env) {
  code.clear();
  const Fault cause(Reason::kTerminated, "was terminated with its domain");
  for (const auto& instance : SandboxInstance::all_of(*this)) {
    instance->terminate(cause);
  }
  global.retire();
  pool.retire_unused();
  retire_objects_of(*this);
  restarts.set_up.clear();
  retire_list.free_idle(env);
  fault_log.flush();
}

void Sandbox::add_alias(const std::string& alias) {
  const std::lock_guard lock(sandboxes_mutex);
  aliases_.push_back(domain.qualify(alias));
}

bool Sandbox::answers_to(const std::string& wanted) const {
  const std::lock_guard lock(sandboxes_mutex);
  return !domain.has_ended && (name == wanted || std::ranges::find(aliases_, wanted) != aliases_.end());
}

Sandbox& annotated_sandbox(Domain& domain, Authority& authority) {
  Sandboxes live;
  const std::lock_guard lock(sandboxes_mutex);
  live = live_sandboxes();
  for (const std::shared_ptr<Sandbox>& sandbox : live) {
    if (&sandbox->domain == &domain && sandbox->policy().name == authority.policy().name &&
        sandbox->origin == Sandbox::Origin::kAnnotation) {
      return *sandbox;
    }
  }
  return add_sandbox(live, domain, authority, Sandbox::Origin::kAnnotation);
}

Sandbox& new_library_sandbox(Domain& domain, Authority& authority) {
  Sandboxes live;
  const std::lock_guard lock(sandboxes_mutex);
  live = live_sandboxes();
  return add_sandbox(live, domain, authority, Sandbox::Origin::kLibrary);
}

Sandboxes all_sandboxes() {
  const std::lock_guard lock(sandboxes_mutex);
  return live_sandboxes();
}

}  // namespace cheri_jni::agent
