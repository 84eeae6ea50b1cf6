// What one call exchanges with Java, besides its arguments.
#pragma once

#include <jni.h>

#include <vector>

#include "jvm/agent/restart/call_arguments.h"
#include "jvm/boundary/call_watcher.h"

namespace cheri_jni::agent {

// For a call that is, or repeats, set-up.
class CallTrace final : public boundary::CallWatcher {
 public:
  struct Given {
    Word value;
    bool is_pointer;
    std::vector<Word> later_values;  // What stood for that pointer in the latest instances.
  };

  CallTrace(JNIEnv* env, SandboxInstance& instance) : CallWatcher(instance.context()), env_(env), instance_(instance) {}

  // A pointer is pinned, or once it was freed it could come to name an object that is no part of the set-up.
  void give(jlong value) override {
    if (given.size() < kMostValues) {
      given.push_back(
          {static_cast<Word>(value), is_own_pointer(instance_, value) && instance_.engine().pin(value), {}});
    }
  }

  jlong take(jlong value, jobject holder, jfieldID field) override {
    const Word current =
        outer() != nullptr ? outer()->take(value, holder, field) : instance_.pointers->find(value).value_or(value);
    if (taken.size() < kMostValues) {
      taken.push_back(current);
    }
    return static_cast<jlong>(current);
  }

  void touch(jfieldID field, bool is_write) override {
    if (CallWatcher* watcher = outer()) {
      watcher->touch(field, is_write);
    }
  }

  void keep(jobject object) override {
    for (auto& [argument, is_held] : arguments) {
      is_held = is_held || env_->IsSameObject(argument, object);
    }
  }

  std::vector<Given> given;
  std::vector<Word> taken;
  std::vector<std::pair<jobject, bool>> arguments;  // With whether C has made a global reference to it.

 private:
  static constexpr std::size_t kMostValues = 4096;

  JNIEnv* env_;
  SandboxInstance& instance_;
};

}  // namespace cheri_jni::agent
