// A call on the fast path (see jvm/agent/fast_path.h) has its references sealed in assembly, which only notes what it
// did. They enter the boundary's tables if the sandbox comes to use JNI.
#pragma once

#include <jni.h>

#include <cstdint>

#include "libcheri-jni/abi/arguments.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni::boundary {

class NativeMethod;

struct FastCall {
  // The receiver, then each parameter of a reference type, null or not, takes the next handle of a HandleSource::Batch.
  Word turned = 0;
  Word stride = 0;
  std::int64_t calls_left = 0;  // For which the batch is certain to last.
  Word environment = 0;         // The sandbox's JNIEnv.

  const NativeMethod* method = nullptr;
  jobject references[abi::kIntegerRegisters - 1] = {};  // By register, from the receiver's on.
};

}  // namespace cheri_jni::boundary
