// The fast path into a Global capability sandbox.
//
// A call on the slow path leaves its thread a fast path: the results of all its look-ups and checks, and a version. The
// sandbox changes its version whenever one of those results could change, and any call on the slow path voids the
// thread's own. So while the two agree, native_entry.S has only to publish the call, seal its references and enter.
#pragma once

#include <jni.h>

#include <atomic>
#include <cstdint>

#include "jvm/agent/instance/call_records.h"
#include "jvm/boundary/boundary.h"

namespace cheri_jni::agent {

// What a native method needs on the fast path. Only `version` is read until that names a sandbox's.
struct FastPathTarget {
  static inline const std::atomic<std::uint64_t> kNoVersion = ~std::uint64_t{0};

  // For a function that is the same in every instance. Thread-safe. Says whether fast paths can carry the method.
  bool publish(const std::atomic<std::uint64_t>& sandbox_version, const boundary::NativeMethod& declaration,
               EntryPoint entry);
  [[nodiscard]] bool is_published() const { return version.load(std::memory_order_relaxed) != &kNoVersion; }

  std::atomic<const std::atomic<std::uint64_t>*> version = &kNoVersion;
  std::atomic<Word> function = 0;
  std::atomic<const boundary::NativeMethod*> method = nullptr;
  std::atomic<std::uint8_t> references = 0;  // As in NativeMethod::reference_registers.
};

// As the last use that a call makes of the Global instance.
void offer_fast_path(JNIEnv* env, CurrentCall& call, SandboxInstance& instance);

}  // namespace cheri_jni::agent
