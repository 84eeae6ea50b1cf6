// Many libraries set themselves up in a native method such as `initIDs`, called from a static initialiser. Java runs
// that only once, so a restarted Global sandbox needs those calls again.
#pragma once

#include <jni.h>

#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "libcheri-jni/abi/arguments.h"

namespace cheri_jni::agent {

class Binding;
class Cell;

class Initializers {
 public:
  // Whether a static method's arguments mean the same in a new sandbox, and cannot be changed by it: no `long`, which
  // may be a pointer, and no object but strings and classes. They must also fit in registers.
  static bool can_replay(std::string_view descriptor);

  // Whether a static initialiser in the method's own package is calling it. Any other is the application at work.
  static bool is_initializing(JNIEnv* env, jmethodID method);

  // A call that returned normally. Gives false once there are too many to be set-up.
  bool record(JNIEnv* env, Binding& binding, const abi::Arguments& arguments);

  // Throws Fault, and leaves the call that faulted out of later replays.
  void replay(JNIEnv* env, Cell& cell);

  void clear();

 private:
  struct Recorded;

  std::mutex mutex_;
  std::vector<std::shared_ptr<Recorded>> calls_;
};

}  // namespace cheri_jni::agent
