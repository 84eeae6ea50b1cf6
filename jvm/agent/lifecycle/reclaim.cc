#include "jvm/agent/lifecycle/reclaim.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <functional>
#include <thread>

#include "jvm/agent/lifecycle/object_scope.h"
#include "jvm/agent/lifecycle/retire_list.h"
#include "jvm/agent/lifecycle/sandbox.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/system/core/jvm_descriptors.h"

namespace cheri_jni::agent {
namespace {

// The JDK would unload these libraries on its cleaner's thread. On JDK 17, that waits for any load in progress.
void free_unreachable(JNIEnv* env) {
  for (const std::shared_ptr<Sandbox>& sandbox : all_sandboxes()) {
    if (sandbox->code.has_lost_its_loader(env)) {
      sandbox->unload(env);
    }
  }
  close_collected_objects();
  retire_list.finish_idle(env);
  retire_list.free_idle(env);
}

void collect_garbage() { check_jvmti(jvm.jvmti->ForceGarbageCollection()); }

// Another of the JVM's threads reports dead objects, a little after the collection.
void await_dead_objects(JNIEnv* env, const std::function<bool()>& enough) {
  for (std::chrono::milliseconds pause(1); pause.count() <= 128 && any_object_has_holders(); pause *= 2) {
    std::this_thread::sleep_for(pause);
    free_unreachable(env);
    if (enough()) {
      return;
    }
  }
}

std::size_t loaded_libraries() {
  return std::ranges::count_if(all_sandboxes(), [](const std::shared_ptr<Sandbox>& sandbox) {
    return sandbox->origin == Sandbox::Origin::kLibrary && sandbox->code.is_loaded();
  });
}

// Well before the sandboxes' share runs out, since they need some to end cleanly.
bool are_descriptors_low() {
  std::error_code error;
  const auto in_use = std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd", error));
  return error == std::errc::too_many_files_open || in_use > system_calls::descriptor_limit() / 3;
}

}  // namespace

InstanceLimit::Admission reclaim_for_admission(JNIEnv* env, SandboxBase& sandbox) {
  std::optional<InstanceLimit::Admission> admission;
  const auto admit = [&] { return (admission = sandbox.instance_limit.admit()).has_value(); };
  free_unreachable(env);
  if (!admit() && any_object_has_holders()) {
    collect_garbage();
    await_dead_objects(env, admit);
  }
  if (!admission) {
    throw Fault(Reason::kLimitExceeded,
                text("already has ", sandbox.policy().limits.instances,
                     " instances, which is its limit. Sandboxes.close frees an object's early."));
  }
  return *std::move(admission);
}

void reclaim_before_loading(JNIEnv* env) {
  // Both grow with what survives, so a program that keeps all its libraries pays for few collections.
  static std::atomic<std::size_t> survivors = 0;
  constexpr std::size_t kMany = 64;
  constexpr std::size_t kFew = 4;
  const std::size_t loaded = loaded_libraries();
  if (loaded >= kMany + 2 * survivors || (loaded >= kFew + survivors + survivors / 4 && are_descriptors_low())) {
    collect_garbage();
    free_unreachable(env);
    survivors = loaded_libraries();
  }
}

void relieve_shortage(JNIEnv* env) {
  if (!current_fault().is_shortage()) {
    throw;
  }
  collect_garbage();
  free_unreachable(env);
  await_dead_objects(env, [] { return false; });
}

}  // namespace cheri_jni::agent
