// Many libraries set themselves up in a native method such as `initIDs`, called from a static initialiser. Java runs
// that only once, so each new Global instance needs those calls again. It also needs the libraries that joined the
// sandbox, each in its place among the calls.
#pragma once

#include <jni.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "jvm/agent/instance/bound_method.h"
#include "libcheri-jni/abi/arguments.h"

namespace cheri_jni::agent {

// Thread-safe.
class InitializerCalls {
 public:
  explicit InitializerCalls(const SandboxBase& sandbox) : sandbox_(sandbox) {}

  // Whether this thread's call of `method` is set-up that can be repeated.
  static bool should_record(JNIEnv* env, const BoundMethod& method);

  // A call that returned normally. Gives false once there are too many to be set-up.
  bool record(JNIEnv* env, BoundMethod& method, const abi::Arguments& arguments);

  // Before the library is loaded, so that no new instance can miss it. Gives false if it is recorded already.
  bool record_load(const std::string& library);
  void forget_load(const std::string& library);

  // Throws Fault or SetupError, and leaves a call that faulted out of later replays.
  void replay(JNIEnv* env, SandboxInstance& instance);

  void clear();

 private:
  struct Recorded;

  const SandboxBase& sandbox_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Recorded>> calls_;
};

}  // namespace cheri_jni::agent
