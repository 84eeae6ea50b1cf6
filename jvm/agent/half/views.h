// Buffers and segments that a Java half has made from an address whose memory is the JVM's, as a loan's is. That
// memory is kept for as long as the view lives, or anything that was made from it: see Keepers.java.
#pragma once

#include <jni.h>

#include <cstddef>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni::agent {

// Thread-safe.
class Views {
 public:
  // `object` shows the sandbox's `address`, and points at `place` for that. This replaces what it showed before.
  // `copied` bytes were allocated for it. Runs Java code, and throws JavaThrew.
  void add(JNIEnv* env, jobject object, Word address, Word place, std::shared_ptr<void> memory, std::size_t copied);

  // The sandbox's address for an object that points at `place`. That is `place` itself if it is not a view.
  Word address_of(JNIEnv* env, jobject object, Word place);

 private:
  struct View {
    GlobalReference object;  // Weak.
    Word address;
    Word place;
    std::weak_ptr<void> memory;
  };
  struct Kept {
    GlobalReference keeper;  // Weak.
    std::shared_ptr<void> memory;
  };
  View* find(JNIEnv* env, jobject object, jint hash);

  std::mutex mutex_;
  std::unordered_multimap<jint, View> views_;  // By the object's identity hash.
  std::vector<Kept> kept_;
  std::size_t sweep_at_ = 0;
  std::size_t copied_since_collecting_ = 0;
};

}  // namespace cheri_jni::agent
