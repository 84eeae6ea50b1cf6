// Gives Java objects a value each, without keeping them from being collected.
#pragma once

#include <jni.h>
#include <jvmti.h>

#include <atomic>
#include <memory>
#include <utility>

#include "jvm/jdk/introspection.h"
#include "jvm/jdk/jni_support.h"

namespace cheri_jni::jdk {

// There is one for each type of value, and it is never destroyed. Thread-safe. It runs no Java code, and throws Fault
// if JVMTI fails.
template <typename Value>
class ObjectTags {
 public:
  // Before the first `add`.
  void prepare() {
    jvmtiCapabilities capabilities{};
    capabilities.can_tag_objects = 1;
    capabilities.can_generate_object_free_events = 1;
    jvmtiEventCallbacks callbacks{};
    callbacks.ObjectFree = on_collected;
    environment_ = new_jvmti_environment(capabilities, callbacks, {JVMTI_EVENT_OBJECT_FREE});
  }
  [[nodiscard]] bool is_prepared() const { return environment_ != nullptr; }

  // For an object that has no value. This one lasts as long as the object.
  template <typename... Arguments>
  Value& add(jobject object, Arguments&&... arguments) {
    std::unique_ptr<Tag> tag(new Tag{Value{std::forward<Arguments>(arguments)...}});
    check_jvmti(environment_.load()->SetTag(object, reinterpret_cast<jlong>(tag.get())));
    return tag.release()->value;
  }

  [[nodiscard]] Value* find(jobject object) const {
    jlong tag = 0;
    check_jvmti(environment_.load()->GetTag(object, &tag));
    return tag == 0 ? nullptr : &reinterpret_cast<Tag*>(tag)->value;
  }

  // Destroys the values of collected objects, each after `visit` has seen it.
  template <typename Visit>
  void free_collected(const Visit& visit) {
    for (Tag* next = collected_.exchange(nullptr); next != nullptr;) {
      const std::unique_ptr<Tag> tag(std::exchange(next, next->next_collected));
      visit(tag->value);
    }
  }

 private:
  struct Tag {
    Value value;
    Tag* next_collected = nullptr;
  };

  // The JVM allows neither JNI nor blocking here.
  static void JNICALL on_collected(jvmtiEnv* /*jvmti*/, jlong address) {
    auto* tag = reinterpret_cast<Tag*>(address);
    tag->next_collected = collected_;
    while (!collected_.compare_exchange_weak(tag->next_collected, tag)) {
    }
  }

  static inline std::atomic<Tag*> collected_;
  std::atomic<jvmtiEnv*> environment_;
};

}  // namespace cheri_jni::jdk
