// Instances of dead objects and class loaders hold processes and descriptors until the Java heap is collected, which it
// may be in no hurry to be.
#pragma once

#include <jni.h>

#include <optional>
#include <utility>

#include "jvm/agent/instance/sandbox_base.h"

namespace cheri_jni::agent {

// Frees such instances, collecting garbage if need be, until the sandbox is under its limit. Throws Fault if it cannot.
[[gnu::cold]] InstanceLimit::Admission reclaim_for_admission(JNIEnv* env, SandboxBase& sandbox);

// Counts one more instance against the sandbox's limit. With no lock held. Throws Fault.
inline InstanceLimit::Admission admit_instance(JNIEnv* env, SandboxBase& sandbox) {
  std::optional<InstanceLimit::Admission> admission = sandbox.instance_limit.admit();
  return admission ? *std::move(admission) : reclaim_for_admission(env, sandbox);
}

// Before a library loads. Reclaims if many have loaded since the last time, or descriptors are running low: by the time
// that we are refused one, Java has been too.
void reclaim_before_loading(JNIEnv* env);

// In a handler: rethrows, unless the failure is a ResourceShortage. Then it reclaims all that it can.
[[gnu::cold]] void relieve_shortage(JNIEnv* env);

// Gives what `attempt` does. After a shortage, it is made once more.
template <typename Attempt>
[[gnu::always_inline]] inline decltype(auto) retry_after_shortage(JNIEnv* env, const Attempt& attempt) {
  try {
    return attempt();
  } catch (...) {
    relieve_shortage(env);
  }
  return attempt();
}

}  // namespace cheri_jni::agent
