// A call on the fast path (see jvm/agent/dispatch/fast_path.h) has its references sealed in assembly, which only notes
// what it did. They enter the boundary's tables if the sandbox comes to use JNI.
#pragma once

#include <jni.h>

#include <cstdint>

#include "jvm/boundary/classes/descriptor.h"
#include "jvm/boundary/handles/handle_batch.h"
#include "libcheri-jni/abi/arguments.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni::boundary {

class NativeMethod;

struct FastCall {
  // For NativeMethod::reference_registers. The JNIEnv is argument 0, so its bit is free to stand for the result.
  static constexpr unsigned kResultIsReference = 1;
  static constexpr unsigned kReceiverIndex = 1;
  static constexpr unsigned kMostReferences = abi::kIntegerRegisters - kReceiverIndex;

  // A parameter of a reference type, and not null.
  struct Argument {
    Word handle;
    jobject object;
    ObjectKind kind;       // As declared.
    std::size_t position;  // In `references`.
  };

  // The receiver, then each parameter of a reference type, null or not, takes the next handle.
  HandleBatch handles;
  std::int64_t calls_left = 0;  // For which the batch is certain to last.
  Word environment = 0;         // The sandbox's JNIEnv.

  const NativeMethod* method = nullptr;
  jobject references[kMostReferences] = {};  // By register, from the receiver's on.
};

}  // namespace cheri_jni::boundary
