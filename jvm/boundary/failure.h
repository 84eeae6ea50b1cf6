// The ways in which a JNI function ends early.
#pragma once

#include <jni.h>

#include <optional>
#include <string>

#include "jvm/boundary/modified_utf8.h"
#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::boundary {

// The sandbox broke a rule.
template <typename... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Reason reason, const Pieces&... pieces) {
  throw Fault(reason, text(pieces...));
}

// Java threw. The function gives the sandbox its failure value and leaves the exception pending, as plain JNI does.
struct JavaThrew {};

// The instance has ended. The function just returns, and the instance then reports the cause.
struct InstanceEnded {};

inline void check_exception(JNIEnv* env) {
  if (env->ExceptionCheck()) {
    throw JavaThrew{};
  }
}

// `class_name` is one of the JDK's. `message` may hold a sandbox's bytes.
[[noreturn, gnu::cold]] inline void throw_java(JNIEnv* env, const char* class_name,
                                               const std::optional<std::string>& message = std::nullopt) {
  if (jclass type = env->FindClass(class_name)) {
    env->ThrowNew(type, message ? repair_modified_utf8(*message).c_str() : nullptr);
    env->DeleteLocalRef(type);
  }
  throw JavaThrew{};
}

}  // namespace cheri_jni::boundary
