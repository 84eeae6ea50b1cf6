// An argument of a set-up call, kept so that the call can be made again.
#pragma once

#include <jni.h>

#include <cstdint>
#include <optional>

#include "jvm/agent/restart/call_arguments.h"
#include "jvm/jdk/jni_support.h"

namespace cheri_jni::agent {

// The class that is to keep the arguments of a call of a profile's initialiser. That is the method's own, unless they
// lead to a class loader which that class should not keep alive, such as a web application's.
LocalReference anchor_for(JNIEnv* env, const BoundMethod& method, CallArguments& arguments);

// Java goes on changing its arrays and objects, and a repeated call must not write to them. So the call gets a copy of
// what they were before its first time. Only if C held on to the object itself does it get that. Nothing here keeps a
// class loader alive. All of it throws JavaThrew or Fault.
class KeptObject {
 public:
  // Before the call. `anchor` is the class that keeps the object for as long as it is loaded. Takes from `bytes_left`.
  KeptObject(JNIEnv* env, jobject object, jclass anchor, std::int64_t& bytes_left);

  // After it. Gives why the call cannot be repeated, or null.
  const char* settle(JNIEnv* env, jobject object, jclass anchor, bool is_held_by_c);

  // Whether it is a direct buffer that has been collected, or holds other bytes than it did.
  [[nodiscard]] bool has_changed(JNIEnv* env) const;

  // A local reference, or null if its class has been unloaded.
  [[nodiscard]] jobject recall(JNIEnv* env) const;

 private:
  void keep(JNIEnv* env, jobject object, jclass anchor);

  GlobalReference object_;
  bool is_copy_ = false;
  bool is_too_large_ = false;
  std::optional<std::size_t> buffer_hash_;  // Of what a direct buffer held.
};

}  // namespace cheri_jni::agent
