// A Java object that a sandbox has shown a valid handle to.
#pragma once

#include <jni.h>

#include <string>

#include "jvm/boundary/globals.h"
#include "jvm/boundary/java_class.h"
#include "jvm/boundary/locals.h"
#include "jvm/boundary/owned_reference.h"

namespace cheri_jni::boundary {

// Its reference is strong, and stays valid while this lives. No method runs Java code. Those that give the object as
// a narrower type throw Fault if it is not one, and no method but the first three may be used on null.
class Object {
 public:
  Object() = default;
  Object(JNIEnv* env, Local& local) : env_(env), object_(local.object), knowledge_(&local.knowledge), local_(&local) {}
  Object(JNIEnv* env, PinnedGlobal global);  // Null if it is weak and has been collected.

  Object(Object&&) = default;
  [[gnu::always_inline]] ~Object() = default;

  explicit operator bool() const { return object_ != nullptr; }
  [[nodiscard]] jobject get() const { return object_; }
  [[nodiscard]] Local* local() const { return local_; }  // Null for a global reference.

  [[nodiscard]] Knowledge& knowledge() const { return *knowledge_; }
  [[nodiscard]] std::string class_name() const;

  [[nodiscard]] bool is(Sort sort) const { return knowledge_->sort == sort || find_if(sort); }
  [[nodiscard]] bool is_instance_of(const JavaClass& type) const {
    return knowledge_->instance_of == &type || find_if_instance_of(type);
  }

  [[nodiscard]] jstring as_string() const { return static_cast<jstring>(as(Sort::kString)); }
  [[nodiscard]] jarray as_array_of(Type element) const { return static_cast<jarray>(as(array_of(element))); }
  [[nodiscard]] jclass as_class() const { return static_cast<jclass>(as(Sort::kClass)); }
  [[nodiscard]] jobject as_instance_of(const JavaClass& type) const;

  // The class that this Class object stands for. The second refuses primitive types.
  [[nodiscard]] const JavaClass& denoted_type() const;
  [[nodiscard]] const JavaClass& denoted_class() const;

  // For any array.
  [[nodiscard]] Sort array_sort() const {
    const Sort known = knowledge_->sort;
    return is_primitive_array(known) || known == Sort::kObjectArray ? known : find_array_sort();
  }
  [[nodiscard, gnu::always_inline]] jsize array_length() const {
    jsize length = knowledge_->length;
    if (length < 0) {
      static_cast<void>(array_sort());
      length = env_->GetArrayLength(static_cast<jarray>(object_));
      knowledge_->length = length;
    }
    return length;
  }

  [[noreturn]] void fail_as_not(const std::string& expected) const;

 private:
  [[nodiscard]] jobject as(Sort sort) const {
    if (!is(sort)) [[unlikely]] {
      fail_as_not(sort);
    }
    return object_;
  }
  [[nodiscard]] Sort find_array_sort() const;
  [[nodiscard]] bool find_if(Sort sort) const;
  [[nodiscard]] bool find_if_instance_of(const JavaClass& type) const;
  [[noreturn]] void fail_as_not(Sort sort) const;

  JNIEnv* env_ = nullptr;
  jobject object_ = nullptr;
  Knowledge* knowledge_ = nullptr;
  Local* local_ = nullptr;
  PinnedGlobal global_;
  LocalReference strengthened_;
};

}  // namespace cheri_jni::boundary
