// A native method of a sandbox's, and the function that serves it in each instance.
#pragma once

#include <jni.h>

#include <memory>
#include <optional>
#include <string>

#include "jvm/agent/instance/entry_table.h"
#include "jvm/agent/instance/sandbox_instance.h"
#include "jvm/boundary/boundary.h"
#include "jvm/jdk/introspection.h"

namespace cheri_jni::agent {

// Thread-safe.
class BoundMethod {
 public:
  // Runs no Java code. `library` is the path of the one that exports its function, or empty for the sandbox's first.
  BoundMethod(JNIEnv* env, jmethodID id, SandboxBase& sandbox, std::string library);

  [[nodiscard]] jmethodID id() const { return id_; }
  [[nodiscard]] const jdk::MethodName& name() const { return name_; }
  [[nodiscard]] std::string full_name() const;  // For messages.
  [[nodiscard]] const boundary::NativeMethod& declaration() const { return *declaration_; }

  // Once a call has found it, if it is the same in every instance.
  [[nodiscard]] std::optional<EntryPoint> exported_function() const { return exported_.load(); }

  // For RegisterNatives. Only in this instance, which could otherwise choose what another one runs.
  void set_function(SandboxInstance& instance, std::optional<EntryPoint> function) const {
    instance.entries().set(index_, function);
  }

  // For a thread that has entered `instance`. Throws SetupError if there is no such function, or Fault.
  abi::Result call(SandboxInstance& instance, const abi::Arguments& arguments) {
    std::optional<EntryPoint> function = instance.entries().find(index_);
    if (!function) {
      function = exported_.load();
    }
    return instance.context().call(*declaration_, function ? *function : look_up(instance), arguments);
  }

 private:
  EntryPoint look_up(SandboxInstance& instance);

  const std::size_t index_;  // In an instance's EntryTable.
  AtomicEntry exported_;
  const std::unique_ptr<boundary::NativeMethod> declaration_;

  jmethodID id_;
  const std::string library_;
  const std::string class_name_;
  const jdk::MethodName name_;
};

}  // namespace cheri_jni::agent
