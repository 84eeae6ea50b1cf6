// JNI and JVMTI chores. The agent's own calls need no checking, unlike a sandbox's.
#pragma once

#include <jni.h>
#include <jvmti.h>

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace cheri_jni::agent {

// Throws SetupError unless `error` is none.
void check(jvmtiError error, const char* function);

jvmtiEnv* new_jvmti_environment();
JNIEnv* current_env();
// As the JVM was started with. Throws SetupError if there is none and no `otherwise`.
std::string system_property(const char* name, const char* otherwise = nullptr);

// Makes this thread known to the JVM. Waits while that fails, as it does while the heap is full.
JNIEnv* attach_as_daemon(const char* name);

// Not a native sleep, for which the JVM's exit would wait 300 ms.
void sleep_as_java(std::chrono::milliseconds time);

// Starts a daemon thread, known to the JVM by `name`, that takes `step` after every `pause`. A step that throws is
// logged.
void start_daemon(const char* name, std::chrono::milliseconds pause, std::function<void(JNIEnv*)> step);

// A global reference to a class of our own jar, such as "org.cherijni.Gatekeeper". FindClass would miss it where a
// module has the annotation alone. Only while the JVM starts. Throws SetupError.
jclass load_api_class(JNIEnv* env, const char* name);

// While the JDK loads a library: the class whose loader will own it, or null if the JDK does not say.
jclass class_loading_a_library(JNIEnv* env);

// As "java/lang/String".
std::string class_name(jclass type);
bool is_prepared(jclass type);
std::vector<jmethodID> methods_of(jclass type);
jclass declaring_class(jmethodID method);  // A new local reference.

struct MethodName {
  std::string name;
  std::string descriptor;
};
MethodName name_of(jmethodID method);

bool is_native(jmethodID method);
bool is_static(jmethodID method);

// The methods that this thread is in, innermost first.
std::vector<jmethodID> callers(int limit);

// The nearest static initialiser among the first `limit` of those, or null.
jmethodID innermost_initializer(int limit);

// Text crosses as UTF-8 bytes, because JNI's string functions trust their input to be modified UTF-8. These give null
// if an exception is or becomes pending.
jbyteArray to_bytes(JNIEnv* env, std::string_view bytes);
jobject to_string(JNIEnv* env, std::string_view utf8);
std::string from_bytes(JNIEnv* env, jbyteArray array);

// Frees the local references that are made while it lives.
class LocalFrame {
 public:
  explicit LocalFrame(JNIEnv* env, jint capacity = 32) : env_(env), pushed_(env->PushLocalFrame(capacity) == JNI_OK) {}
  LocalFrame(const LocalFrame&) = delete;
  LocalFrame& operator=(const LocalFrame&) = delete;
  ~LocalFrame() {
    if (pushed_) {
      env_->PopLocalFrame(nullptr);
    }
  }

 private:
  JNIEnv* env_;
  bool pushed_;
};

// Takes away the pending exception, if any, and gives it.
jthrowable take_exception(JNIEnv* env);

// Sets a pending exception aside while it lives, so that any JNI function may be called.
class ExceptionAside {
 public:
  explicit ExceptionAside(JNIEnv* env) : env_(env), pending_(take_exception(env)) {}
  ExceptionAside(const ExceptionAside&) = delete;
  ExceptionAside& operator=(const ExceptionAside&) = delete;
  ~ExceptionAside() {
    if (pending_ != nullptr) {
      env_->Throw(pending_);
      env_->DeleteLocalRef(pending_);
    }
  }

 private:
  JNIEnv* env_;
  jthrowable pending_;
};

}  // namespace cheri_jni::agent
