// The fast path into a Global or Object sandbox that runs on the calling thread: a capability or a translated one.
//
// A call on the slow path leaves its thread a fast path: the results of all its look-ups and checks, and a version. The
// sandbox changes its version whenever one of those results could change, and any call on the slow path voids the
// thread's own. So while the two agree, native_entry.S has only to publish the call, seal its references and enter.
//
// The two scopes have different versions. In Object scope the fast path leads to the instance of the thread's last
// object, which only a call on the slow path changes, and each call first compares its receiver with that object.
#pragma once

#include <jni.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "jvm/agent/instance/bound_method.h"
#include "jvm/agent/instance/call_records.h"
#include "jvm/boundary/boundary.h"

namespace cheri_jni::agent {

// What a native method needs on the fast path. Only `version` is read until that names a sandbox's.
struct FastPathTarget {
  static inline const std::atomic<std::uint64_t> kNoVersion = ~std::uint64_t{0};

  // Before the method's first call.
  void describe(const BoundMethod& bound);
  [[nodiscard]] bool can_be_carried() const { return method != nullptr; }

  // Thread-safe. `entry` is a capability sandbox's function, which is the same in every instance.
  void publish(const std::atomic<std::uint64_t>& sandbox_version, std::optional<EntryPoint> entry);
  [[nodiscard]] bool is_published() const { return version.load(std::memory_order_relaxed) != &kNoVersion; }

  std::atomic<const std::atomic<std::uint64_t>*> version = &kNoVersion;
  std::atomic<Word> function = 0;
  const boundary::NativeMethod* method = nullptr;
  std::uint8_t references = 0;  // As in NativeMethod::reference_registers.

  // For a translated sandbox.
  std::size_t index = 0;  // In an instance's EntryTable.
  std::array<boundary::DescribedMethod::Narrowing, abi::kIntegerRegisters> narrowings;
  std::array<Word, abi::kFloatRegisters> float_masks{};
};

// As the last use that an outermost call makes of the holder's instance. The version is that of its scope.
void offer_fast_path(JNIEnv* env, CurrentCall& call, InstanceHolder& holder, SandboxInstance& instance,
                     const std::atomic<std::uint64_t>& sandbox_version);

}  // namespace cheri_jni::agent
