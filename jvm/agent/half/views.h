// Buffers and segments that a Java half has made from an address which is not where the JVM sees that memory, as a
// loan's is not. Each needs its memory kept for as long as it lives.
#pragma once

#include <jni.h>

#include <cstddef>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni::agent {

// Thread-safe.
class Views {
 public:
  // `object` shows the sandbox's `address`, and points at `place` for that. This replaces what it showed before.
  void add(JNIEnv* env, jobject object, Word address, Word place, std::shared_ptr<void> memory);

  // The sandbox's address for an object that points at `place`. That is `place` itself if it is not a view.
  Word address_of(JNIEnv* env, jobject object, Word place);

 private:
  struct View {
    GlobalReference object;  // Weak.
    Word address;
    Word place;
    std::shared_ptr<void> memory;
  };
  View* find(JNIEnv* env, jobject object, jint hash);

  std::mutex mutex_;
  std::unordered_multimap<jint, View> views_;  // By the object's identity hash.
  std::size_t sweep_at_ = 0;
};

}  // namespace cheri_jni::agent
