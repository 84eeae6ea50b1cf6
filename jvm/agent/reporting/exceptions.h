// Turns failures into Java exceptions.
#pragma once

#include <jni.h>

#include <string>

#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/fault.h"

namespace cheri_jni::agent {

// Once the JVM is initialised.
void prepare_exceptions(JNIEnv* env);

// Leaves a SandboxException pending, with any exception that was pending as its cause.
void throw_to_java(JNIEnv* env, const std::string& sandbox, const Fault& fault) noexcept;

// Leaves one of the JDK's exceptions pending. `type` is as "java/lang/Error".
void throw_to_java(JNIEnv* env, const char* type, const std::string& message) noexcept;

// For the body of one of our own native methods. A failure leaves an exception of `type` pending, unless Java threw.
template <typename Action>
void run_or_throw(JNIEnv* env, const char* type, const std::string& prefix, const Action& action) noexcept {
  try {
    action();
  } catch (const JavaThrew&) {
    return;
  } catch (...) {
    throw_to_java(env, type, prefix + current_fault().what());
  }
}

}  // namespace cheri_jni::agent
