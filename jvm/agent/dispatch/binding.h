// Where a call of a sandboxed native method arrives. The JVM calls a stub, which passes its Binding to native_entry.S.
#pragma once

#include <jni.h>

#include <atomic>
#include <functional>
#include <memory>

#include "jvm/agent/annotations/class_file.h"
#include "jvm/agent/dispatch/fast_path.h"
#include "jvm/agent/instance/bound_method.h"
#include "jvm/agent/lifecycle/sandbox.h"

namespace cheri_jni::agent {

// Thread-safe. It lives at least as long as its method's class.
class Binding {
 public:
  // Loads an annotated method's sandbox, at the method's first call. If it throws, so does the call, and the next one
  // tries again.
  using Loader = std::function<void(JNIEnv*, jclass declaring)>;

  // These run no Java code. `library` is as in BoundMethod.
  static Binding& for_annotation(JNIEnv* env, jmethodID method, Sandbox& sandbox, Scope scope, Loader load);
  static Binding& for_library(JNIEnv* env, jmethodID method, Sandbox& sandbox, std::string library = "");
  static Binding& for_runtime(JNIEnv* env, jmethodID method, Sandbox& sandbox, const Role& role);
  static Binding* find(jmethodID method);

  Binding(const Binding&) = delete;
  Binding& operator=(const Binding&) = delete;
  ~Binding();

  [[nodiscard]] Sandbox& sandbox() const { return sandbox_; }
  [[nodiscard]] bool is_annotated() const { return load_ != nullptr; }
  [[nodiscard]] const BoundMethod& method() const { return method_; }
  [[nodiscard]] void* stub() const { return stub_; }

  // Makes the JVM call the stub.
  void install(JNIEnv* env) const;

  // A call from Java on the slow path. A failure becomes a pending exception.
  abi::Result dispatch(const abi::Arguments& arguments) noexcept;

 private:
  Binding(JNIEnv* env, jmethodID method, Sandbox& sandbox, Scope scope, Loader load, std::string library,
          const Role& role = {});

  static Binding& keep(JNIEnv* env, std::unique_ptr<Binding> binding);

  abi::Result call_first_time(JNIEnv* env, const abi::Arguments& arguments);
  abi::Result call_in_scope(JNIEnv* env, const abi::Arguments& arguments);
  abi::Result call_in_method_scope(JNIEnv* env, const abi::Arguments& arguments);
  abi::Result call_in_object_scope(JNIEnv* env, const abi::Arguments& arguments);
  void consider_fast_path(JNIEnv* env, CurrentCall& call, InstanceHolder& holder, SandboxInstance& instance);

  FastPathTarget target_;  // First, for native_entry.S.
  Sandbox& sandbox_;
  const Scope scope_;
  std::atomic<bool> is_ready_ = false;  // The sandbox is loaded.
  BoundMethod method_;
  const Loader load_;
  void* const stub_;
  const std::shared_ptr<Domain> domain_;
  const GlobalReference class_;  // Weak.
};

}  // namespace cheri_jni::agent
