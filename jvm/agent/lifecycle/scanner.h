// The background thread that decides when to scan an instance, and frees what is no longer in use.
#pragma once

#include "jvm/agent/instance/sandbox_instance.h"

namespace cheri_jni::agent {

// More often than once does no harm.
void start_scanner();

void watch_instance(SandboxInstance& instance);

// On every call. It writes only when the scanner has looked since, so threads do not fight over the cache line.
inline void note_activity(SandboxInstance& instance) {
  if (instance.activity.load(std::memory_order_relaxed) != SandboxInstance::Activity::kActive) [[unlikely]] {
    watch_instance(instance);
  }
}

}  // namespace cheri_jni::agent
