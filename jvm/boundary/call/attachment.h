// A call's thread, as the JVM knows it. A Java thread is attached already and cannot detach. One that the sandbox
// started is attached when the sandbox asks, or when the host needs Java on it.
#pragma once

#include <jni.h>

#include <atomic>
#include <cstdint>
#include <utility>

#include "jvm/jdk/jni_support.h"

namespace cheri_jni::boundary {

class Attachment {
 public:
  enum class Kind : bool { kDaemon, kNonDaemon };

  // `env` is null on a thread that the sandbox started.
  explicit Attachment(JNIEnv* env) : env_(env), is_attached_(env != nullptr), is_sandbox_thread_(env == nullptr) {}

  [[nodiscard]] JNIEnv* env() const { return env_; }
  [[nodiscard]] bool is_attached() const { return is_attached_; }  // As the sandbox sees it.
  [[nodiscard]] bool is_sandbox_thread() const { return is_sandbox_thread_; }

  // The JVM is asked about an exception only after something that could have thrown one.
  void expect_exception(bool is_possible = true) { may_have_exception_ = is_possible; }
  [[nodiscard]] bool may_have_exception() const { return may_have_exception_; }
  [[nodiscard]] bool has_exception() {
    may_have_exception_ = may_have_exception_ && env_->ExceptionCheck();
    return may_have_exception_;
  }

  // These say whether they succeeded. The sandbox is not told of the first.
  bool attach_for_host() {
    return env_ != nullptr || attach_to_jvm("cheri-jni library thread", nullptr, Kind::kDaemon);
  }
  bool attach(const char* name, jobject group, Kind kind, std::atomic<std::uint32_t>& non_daemon_threads) {
    detach(non_daemon_threads);
    is_attached_ = attach_to_jvm(name, group, kind);
    is_non_daemon_ = is_attached_ && kind == Kind::kNonDaemon;
    non_daemon_threads += is_non_daemon_ ? 1 : 0;
    return is_attached_;
  }

  // The JVM hands a pending exception to the handler for uncaught ones.
  void detach(std::atomic<std::uint32_t>& non_daemon_threads) {
    if (std::exchange(is_non_daemon_, false)) {
      --non_daemon_threads;  // First, since the JVM may exit as soon as the thread has gone.
    }
    if (std::exchange(env_, nullptr) != nullptr && !was_attached_before_) {
      jvm.machine->DetachCurrentThread();
    }
    is_attached_ = false;
    may_have_exception_ = false;
  }

 private:
  bool attach_to_jvm(const char* name, jobject group, Kind kind) {
    JavaVMAttachArgs arguments{JNI_VERSION_1_8, const_cast<char*>(name), group};
    void* env = nullptr;
    was_attached_before_ = jvm.machine->GetEnv(&env, JNI_VERSION_1_8) == JNI_OK;
    const jint status = kind == Kind::kDaemon ? jvm.machine->AttachCurrentThreadAsDaemon(&env, &arguments)
                                              : jvm.machine->AttachCurrentThread(&env, &arguments);
    env_ = status == JNI_OK ? static_cast<JNIEnv*>(env) : nullptr;
    return env_ != nullptr;
  }

  JNIEnv* env_;
  bool is_attached_;
  const bool is_sandbox_thread_;
  bool is_non_daemon_ = false;
  bool was_attached_before_ = false;  // As the main thread is, when its keys' destructors run at the JVM's exit.
  bool may_have_exception_ = false;
};

}  // namespace cheri_jni::boundary
