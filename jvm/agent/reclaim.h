// Sandboxes of dead objects and class loaders hold processes and descriptors until the Java heap is collected, which it
// may be in no hurry to be.
#pragma once

#include <jni.h>

#include <functional>

#include "jvm/agent/exceptions.h"

namespace cheri_jni::agent {

// Frees such sandboxes, collecting garbage if need be, and says whether `enough` came true. With no lock held.
bool reclaim_until(JNIEnv* env, const std::function<bool()>& enough);

// Before a library loads. Reclaims if many have loaded since the last time, or descriptors are running low: by the time
// that we are refused one, Java has been too.
void reclaim_before_loading(JNIEnv* env);

// In a handler: rethrows, unless the failure is a ResourceShortage. Then it reclaims all that it can.
[[gnu::cold]] void relieve_shortage(JNIEnv* env);

// Gives what `attempt` does. After a shortage, it is made once more.
template <typename Attempt>
[[gnu::always_inline]] inline decltype(auto) despite_shortage(JNIEnv* env, const Attempt& attempt) {
  try {
    return attempt();
  } catch (...) {
    relieve_shortage(env);
  }
  return attempt();
}

}  // namespace cheri_jni::agent
