// A native method of a sandbox's, and the function that serves it in each instance.
#pragma once

#include <jni.h>

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "jvm/agent/instance/entry_table.h"
#include "jvm/agent/instance/sandbox_instance.h"
#include "jvm/boundary/boundary.h"
#include "jvm/boundary/entry/native_method.h"
#include "jvm/jdk/introspection.h"
#include "libcheri-jni/policy/profile.h"

namespace cheri_jni::agent {

using Parameter = boundary::DescribedMethod::Parameter;

// What a profile says of a method, or the agent of one that it has made for the foreign-function API.
struct Role {
  const Profile* profile = nullptr;
  bool is_initializer = false;
  bool is_finalizer = false;
  std::size_t size_parameter = 0;  // Counted from 1: the one that says how large the initialiser's result is.
  bool is_never_set_up = false;
  const char* runtime_function = nullptr;  // What serves it, in place of a function that is named for it.
};

// What a method's first calls have shown. See restart/restarts.h.
struct Habits {
  // Two fields that share a bit are taken for one.
  static std::uint64_t bit_of(jfieldID field) { return std::uint64_t{1} << reinterpret_cast<Word>(field) % 61; }
  [[nodiscard]] bool only_writes(jfieldID field) const { return (fields_written & ~fields_read & bit_of(field)) != 0; }

  std::atomic<bool> are_known = false;       // And no profile asks for each call to be seen.
  std::atomic<bool> reads_pointers = false;  // From the fields of objects.
  std::atomic<int> calls_watched = 0;
  std::atomic<std::uint64_t> takes_large_numbers = 0;  // Such as times. A bit for each parameter, modulo 64.
  std::atomic<std::uint64_t> fields_read = 0;
  std::atomic<std::uint64_t> fields_written = 0;
};

// Thread-safe.
class BoundMethod {
 public:
  // Runs no Java code. `library` is the path of the one that exports its function, or empty for the sandbox's first.
  // `role` counts only if it has a `runtime_function`.
  BoundMethod(JNIEnv* env, jmethodID id, SandboxBase& sandbox, std::string library, const Role& role);

  [[nodiscard]] jmethodID id() const { return id_; }
  [[nodiscard]] std::size_t index() const { return index_; }
  [[nodiscard]] const jdk::MethodName& name() const { return name_; }
  [[nodiscard]] std::string full_name() const;  // For messages.
  [[nodiscard]] const boundary::DescribedMethod& declaration() const {
    return static_cast<const boundary::DescribedMethod&>(*declaration_);
  }
  [[nodiscard]] boundary::Type result_type() const { return declaration().result.type(); }
  [[nodiscard]] const Role& role() const { return role_; }

  // Only so many of its calls can be set-up. Counting says no to the last, which stands for all that follow.
  [[nodiscard]] bool may_be_recorded() const { return recorded_ < most_recorded(); }
  bool count_recording() { return ++recorded_ < most_recorded(); }
  void uncount_recording() { --recorded_; }

  Habits habits;

  // Once a call has found it, if it is the same in every instance.
  [[nodiscard]] std::optional<EntryPoint> exported_function() const { return exported_.load(); }

  // For RegisterNatives. Only in this instance, which could otherwise choose what another one runs.
  void set_function(SandboxInstance& instance, std::optional<EntryPoint> function) const {
    instance.entries().set(index_, function);
  }

  // For a thread that has entered `instance`. Throws SetupError if there is no such function, or Fault.
  [[gnu::always_inline]] abi::Result call(SandboxInstance& instance, const abi::Arguments& arguments) {
    std::optional<EntryPoint> function = instance.entries().find(index_);
    if (!function) {
      function = exported_.load();
    }
    return instance.context().call(*declaration_, function ? *function : look_up(instance), arguments);
  }

 private:
  EntryPoint look_up(SandboxInstance& instance);
  [[nodiscard]] int most_recorded() const { return role_.is_never_set_up ? 0 : role_.is_initializer ? 16384 : 4096; }

  const std::size_t index_;  // In an instance's EntryTable.
  AtomicEntry exported_;
  const std::unique_ptr<boundary::NativeMethod> declaration_;

  jmethodID id_;
  const std::string library_;
  const std::string class_name_;
  const jdk::MethodName name_;
  const Role role_;
  std::atomic<int> recorded_ = 0;
};

}  // namespace cheri_jni::agent
