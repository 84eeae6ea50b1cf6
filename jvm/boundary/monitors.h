// The monitors that sandboxes have entered on one thread.
#pragma once

#include <jni.h>

#include <cstddef>
#include <vector>

#include "jvm/boundary/owned_reference.h"
#include "libcheri-jni/compartment.h"

namespace cheri_jni::boundary {

// A call owns those from position `first` on: the rest are enclosing calls'.
class Monitors {
 public:
  [[nodiscard]] std::size_t size() const { return held_.size(); }

  // Nothing can interrupt the JVM's wait for a monitor, not even a timeout. So a thread that holds others first watches
  // until the monitor is free, or `instance` has ended; and it throws Fault rather than close a cycle of sandboxes'
  // threads.
  jint enter(JNIEnv* env, jobject object, const Instance& instance);

  // Throws Fault unless the call entered it. The JVM would also exit a monitor that Java entered, which compiled code
  // does not survive.
  jint exit(JNIEnv* env, jobject object, std::size_t first);

  void exit_all(JNIEnv* env, std::size_t first);

 private:
  class Wait;

  [[nodiscard]] bool holds(JNIEnv* env, jobject object) const;

  std::vector<GlobalReference> held_;
};

}  // namespace cheri_jni::boundary
