// The JVM's own references, deleted when their owner goes.
#pragma once

#include <jni.h>

#include <utility>

namespace cheri_jni::boundary {

// A call may make millions of JNI calls, so the boundary leaves no local reference behind.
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

// Sets a pending exception aside, for the work that JNI must do in spite of one. As on HotSpot, one that is thrown
// meanwhile replaces it.
class ExceptionSetAside {
 public:
  explicit ExceptionSetAside(JNIEnv* env) : env_(env), exception_(env, env->ExceptionOccurred()) {
    if (exception_) {
      env->ExceptionClear();
    }
  }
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

}  // namespace cheri_jni::boundary
