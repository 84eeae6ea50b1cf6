// The JNI and JVMTI chores of trusted code: errors, and references that are deleted when their owner goes.
#pragma once

#include <jni.h>
#include <jvmti.h>

#include <optional>
#include <span>
#include <string>
#include <utility>

#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni {

// Set when the agent loads, and constant from then on.
struct Jvm {
  JavaVM* machine;
  jvmtiEnv* jvmti;  // Its tags, thread-local storage and callbacks are the boundary's.
};
inline Jvm jvm;

// Null on a thread that is not attached.
JNIEnv* current_environment();

template <typename... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Reason reason, const Pieces&... pieces) {
  throw Fault(reason, text(pieces...));
}

// Thrown in C++ while a Java exception is pending. A sandbox then gets its JNI function's failure value, as on plain
// JNI.
struct JavaThrew {};

inline void check_exception(JNIEnv* env) {
  if (env->ExceptionCheck()) {
    throw JavaThrew{};
  }
}

// `class_name` is one of the JDK's. `message` may hold a sandbox's bytes.
[[noreturn, gnu::cold]] void throw_java(JNIEnv* env, const char* class_name,
                                        const std::optional<std::string>& message = std::nullopt);

// For members that only some JDKs have: these give null, and no exception.
jfieldID find_optional_field(JNIEnv* env, jclass type, const char* name, const char* descriptor);
jmethodID find_optional_method(JNIEnv* env, jclass type, const char* name, const char* descriptor);

// Copies a string that Java made.
std::string to_modified_utf8(JNIEnv* env, jobject string);

// Throws Fault. JVMTI fails only when memory runs out or the JVM is ending.
void check_jvmti(jvmtiError error);

// Copies and frees a string that JVMTI allocated.
std::string take_jvmti_string(char* allocated);

// An array that JVMTI allocates.
template <typename T>
struct JvmtiArray {
  JvmtiArray() = default;
  JvmtiArray(const JvmtiArray&) = delete;
  ~JvmtiArray() { jvm.jvmti->Deallocate(reinterpret_cast<unsigned char*>(data)); }
  [[nodiscard]] std::span<T> items() const { return {data, static_cast<std::size_t>(count)}; }

  T* data = nullptr;
  jint count = 0;
};

// A call may make millions of JNI calls, so none of them may leave a local reference behind.
class LocalReference {
 public:
  LocalReference() = default;
  LocalReference(JNIEnv* env, jobject object) : env_(env), object_(object) {}
  LocalReference(LocalReference&& other) noexcept : env_(other.env_), object_(other.release()) {}
  LocalReference& operator=(LocalReference&& other) noexcept {
    std::swap(env_, other.env_);
    std::swap(object_, other.object_);
    return *this;
  }
  ~LocalReference() {
    if (object_ != nullptr) {
      env_->DeleteLocalRef(object_);
    }
  }

  explicit operator bool() const { return object_ != nullptr; }
  [[nodiscard]] jobject get() const { return object_; }
  [[nodiscard]] jclass as_class() const { return static_cast<jclass>(object_); }
  [[nodiscard]] jobject release() { return std::exchange(object_, nullptr); }

 private:
  JNIEnv* env_ = nullptr;
  jobject object_ = nullptr;
};

// Frees the local references that are made while it lives.
class LocalFrame {
 public:
  explicit LocalFrame(JNIEnv* env, jint capacity = 32) : env_(env), pushed_(env->PushLocalFrame(capacity) == JNI_OK) {}
  LocalFrame(const LocalFrame&) = delete;
  ~LocalFrame() {
    if (pushed_) {
      env_->PopLocalFrame(nullptr);
    }
  }

 private:
  JNIEnv* env_;
  bool pushed_;
};

enum class Strength : bool { kWeak, kStrong };

// May be destroyed on any thread, attached or not.
class GlobalReference {
 public:
  GlobalReference() = default;
  GlobalReference(JNIEnv* env, jobject object, Strength strength);  // `object` is alive. Throws Fault.
  GlobalReference(GlobalReference&& other) noexcept
      : object_(std::exchange(other.object_, nullptr)), strength_(other.strength_) {}
  GlobalReference& operator=(GlobalReference&& other) noexcept {
    std::swap(object_, other.object_);
    std::swap(strength_, other.strength_);
    return *this;
  }
  ~GlobalReference() {
    if (object_ != nullptr) {
      destroy();
    }
  }

  explicit operator bool() const { return object_ != nullptr; }
  [[nodiscard]] bool is_weak() const { return strength_ == Strength::kWeak; }
  [[nodiscard]] jobject get() const { return object_; }
  [[nodiscard]] bool is_collected(JNIEnv* env) const { return env->IsSameObject(object_, nullptr); }

  // Deletes those whose owners went on threads that were not attached.
  static void delete_orphans(JNIEnv* env);

 private:
  void destroy();

  jobject object_ = nullptr;
  Strength strength_ = Strength::kStrong;
};

// Takes away the pending exception, if any, and gives it.
inline jthrowable take_exception(JNIEnv* env) {
  jthrowable pending = env->ExceptionOccurred();
  if (pending != nullptr) {
    env->ExceptionClear();
  }
  return pending;
}

// Sets a pending exception aside, for the work that JNI must do in spite of one. As on HotSpot, one that is thrown
// meanwhile replaces it.
class ExceptionSetAside {
 public:
  explicit ExceptionSetAside(JNIEnv* env) : env_(env), exception_(env, take_exception(env)) {}
  ExceptionSetAside(const ExceptionSetAside&) = delete;
  ~ExceptionSetAside() {
    if (exception_ && !env_->ExceptionCheck()) {
      env_->Throw(static_cast<jthrowable>(exception_.get()));
    }
  }

 private:
  JNIEnv* env_;
  LocalReference exception_;
};

}  // namespace cheri_jni
