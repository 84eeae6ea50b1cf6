// A native method that runs in a sandbox.
#pragma once

#include <jni.h>

#include <atomic>
#include <memory>
#include <string>

#include "jvm/agent/class_file.h"
#include "jvm/agent/entry_table.h"
#include "jvm/agent/fast_path.h"
#include "jvm/agent/java_support.h"
#include "jvm/agent/jni_names.h"
#include "jvm/agent/sandbox.h"
#include "jvm/boundary/boundary.h"

namespace cheri_jni::agent {

// Thread-safe, and never destroyed.
class Binding {
 public:
  // With a `problem`, every call fails and says so. Runs no Java code.
  static Binding& create(JNIEnv* env, jmethodID method, Sandbox& sandbox, Scope scope, std::string problem);
  static Binding* find(jmethodID method);

  [[nodiscard]] Sandbox& sandbox() const { return sandbox_; }
  [[nodiscard]] bool is_annotated() const { return sandbox_.origin() == Sandbox::Origin::kAnnotation; }
  [[nodiscard]] std::size_t index() const { return index_; }  // Among its sandbox's bindings.
  [[nodiscard]] void* stub() const { return stub_; }
  [[nodiscard]] const std::string& descriptor() const { return method_name_.descriptor; }
  [[nodiscard]] std::string name() const;  // For messages.

  // Makes the JVM call the stub.
  void install(JNIEnv* env) const;

  // A call from Java. A failure becomes a pending exception.
  abi::Result dispatch(const abi::Arguments& arguments) noexcept;

  // A call in a cell that this thread has entered. Throws SetupError if there is no such function, or Fault.
  abi::Result call_in(Cell& cell, const abi::Arguments& arguments);

 private:
  Binding(JNIEnv* env, jmethodID method, Sandbox& sandbox, Scope scope, std::string problem);

  abi::Result call_early(JNIEnv* env, const abi::Arguments& arguments);
  abi::Result call_in_scope(JNIEnv* env, const abi::Arguments& arguments);
  EntryPoint look_up(Cell& cell);
  void consider_fast_path(JNIEnv* env, Visit& visit, Cell& cell);

  Route route_;  // First, for native_entry.S.
  Sandbox& sandbox_;
  const Scope scope_;
  const std::size_t index_;
  std::atomic<bool> settled_ = false;  // The sandbox is loaded, and no static initialiser is calling any more.
  AtomicEntry exported_;               // If it is the same in every instance.
  const std::unique_ptr<boundary::NativeMethod> declaration_;

  jmethodID method_;
  const std::string class_name_;
  const MethodName method_name_;
  const std::string problem_;
  void* const stub_;
};

}  // namespace cheri_jni::agent
