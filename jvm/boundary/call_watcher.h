// Lets the agent see what a call exchanges with Java through JNI functions, and change the pointers that Java has kept
// in longs since before a restart. See agent/restart/.
#pragma once

#include <jni.h>

#include <utility>

namespace cheri_jni::boundary {

class JniContext;

// Watches this thread's use of one context, for as long as it lives and no later one does.
class CallWatcher {
 public:
  explicit CallWatcher(const JniContext& context) : context_(context), outer_(std::exchange(innermost_, this)) {}
  CallWatcher(const CallWatcher&) = delete;
  virtual ~CallWatcher() { innermost_ = outer_; }

  static CallWatcher* of(const JniContext& context) { return find(innermost_, context); }

  // C stores this in a field, or passes it to a method. Throws Fault.
  virtual void give(jlong /*value*/) {}

  // What C is to get for a field's value or a method's result. `holder` is null unless an object's field has it.
  virtual jlong take(jlong value, jobject holder, jfieldID field) = 0;

  // C reads or writes a field.
  virtual void touch(jfieldID /*field*/, bool /*is_write*/) {}

  // C makes a global reference.
  virtual void keep(jobject /*object*/) {}

 protected:
  [[nodiscard]] CallWatcher* outer() const { return find(outer_, context_); }

 private:
  static CallWatcher* find(CallWatcher* watcher, const JniContext& context) {
    while (watcher != nullptr && &watcher->context_ != &context) {
      watcher = watcher->outer_;
    }
    return watcher;
  }

  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local CallWatcher* innermost_ = nullptr;

  const JniContext& context_;
  CallWatcher* const outer_;
};

}  // namespace cheri_jni::boundary
