// A Java object that a sandbox has shown a valid handle to.
#pragma once

#include <jni.h>

#include <string>

#include "jvm/boundary/classes/java_class.h"
#include "jvm/boundary/handles/globals.h"
#include "jvm/boundary/handles/locals.h"
#include "jvm/jdk/jni_support.h"

namespace cheri_jni::boundary {

// Its reference is strong, and stays valid while this lives. No method runs Java code. Those that give the object as
// a narrower type throw Fault if it is not one, and no method but the first three may be used on null.
class Object {
 public:
  Object() = default;
  Object(JNIEnv* env, Local& local) : env_(env), object_(local.object), facts_(&local.facts), local_(&local) {}
  Object(JNIEnv* env, PinnedGlobal global);  // Null if it is weak and has been collected.

  Object(Object&&) = default;
  [[gnu::always_inline]] ~Object() = default;

  explicit operator bool() const { return object_ != nullptr; }
  [[nodiscard]] jobject get() const { return object_; }
  [[nodiscard]] Local* local() const { return local_; }  // Null for a global reference.

  [[nodiscard]] ObjectFacts& facts() const { return *facts_; }
  [[nodiscard]] std::string class_name() const;

  [[nodiscard]] bool is(ObjectKind kind) const { return facts_->kind == kind || find_if(kind); }
  [[nodiscard]] bool is_instance_of(const JavaClass& type) const {
    return facts_->instance_of == &type || find_if_instance_of(type);
  }

  [[nodiscard]] jstring as_string() const { return static_cast<jstring>(as(ObjectKind::kString)); }
  [[nodiscard]] jclass as_class() const { return static_cast<jclass>(as(ObjectKind::kClass)); }
  [[nodiscard]] jobjectArray as_object_array() const { return static_cast<jobjectArray>(as(ObjectKind::kObjectArray)); }
  [[nodiscard]] jthrowable as_throwable() const;
  [[nodiscard]] jobject as_instance_of(const JavaClass& type) const;
  [[nodiscard]] jobject as_instance_of(const std::string& jdk_class_name) const;

  // The class that this Class object stands for. The second refuses primitive types.
  [[nodiscard]] const JavaClass& denoted_type() const;
  [[nodiscard]] const JavaClass& denoted_class() const;

  // For any array.
  [[nodiscard]] ObjectKind array_kind() const {
    const ObjectKind known = facts_->kind;
    return is_primitive_array(known) || known == ObjectKind::kObjectArray ? known : find_array_kind();
  }
  [[nodiscard, gnu::always_inline]] jsize array_length() const {
    jsize length = facts_->length;
    if (length < 0) {
      static_cast<void>(array_kind());
      length = env_->GetArrayLength(static_cast<jarray>(object_));
      facts_->length = length;
    }
    return length;
  }

  [[noreturn]] void fail_as_not(const std::string& expected) const;

 private:
  [[nodiscard]] jobject as(ObjectKind kind) const {
    if (!is(kind)) [[unlikely]] {
      fail_as_not(kind);
    }
    return object_;
  }
  [[nodiscard]] ObjectKind find_array_kind() const;
  [[nodiscard]] bool find_if(ObjectKind kind) const;
  [[nodiscard]] bool find_if_instance_of(const JavaClass& type) const;
  [[noreturn]] void fail_as_not(ObjectKind kind) const;

  JNIEnv* env_ = nullptr;
  jobject object_ = nullptr;
  ObjectFacts* facts_ = nullptr;
  Local* local_ = nullptr;
  PinnedGlobal global_;
  LocalReference strengthened_;
};

}  // namespace cheri_jni::boundary
