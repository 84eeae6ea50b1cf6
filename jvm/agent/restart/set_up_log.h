// Java sets a library up only once, so each new Global instance needs the same again: each JNI_OnLoad, the calls that
// were made under static initialisers, and those that a profile names. See docs/restart.md.
#pragma once

#include <jni.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "jvm/agent/instance/bound_method.h"
#include "jvm/agent/instance/call_records.h"
#include "jvm/agent/restart/call_arguments.h"

namespace cheri_jni::agent {

// Whether this thread is repeating a call that may be the application's own work. If so, it must not change anything
// outside the sandbox again: `permit_repetition` refuses that, and the call is given up.
bool is_repeating_work();
bool permit_repetition(const Request& request);

// Thread-safe. Whatever runs the library's code throws Fault or SetupError.
class SetUpLog {
 public:
  explicit SetUpLog(const SandboxBase& sandbox) : sandbox_(sandbox) {}

  // Makes the call, whose pointers have been mapped, and records it if it returns normally. `anchor` is the class whose
  // set-up it is.
  abi::Result record_call(JNIEnv* env, SandboxInstance& instance, BoundMethod& method, CallArguments& arguments,
                          jclass anchor);

  // Java is done with the object that a profile's initialiser made here.
  void undo(SandboxInstance& instance, Word pointer);

  // Before the library is loaded, so that no new instance can miss it. Gives false if it is recorded already.
  bool record_load(const std::string& library);
  void forget_load(const std::string& library);
  jint load(JNIEnv* env, SandboxInstance& instance, const std::string& library);

  using Reproduced = std::set<std::pair<const void*, jlong>>;  // What a method gave, or a field got, as before.
  struct Outcome {
    Reproduced reproduced;
    std::string shortfall;  // What was not as before, or nothing.
  };

  // Runs `start`, and then all that is recorded. A call that faults is left out from then on.
  Outcome replay(JNIEnv* env, CurrentCall& call, SandboxInstance& instance, const std::function<void()>& start);
  [[nodiscard]] std::uint64_t calls_that_faulted() const { return calls_that_faulted_; }

  void clear();

 private:
  struct Step;
  class Replay;

  std::shared_ptr<Step> find_load(const std::string& library);
  static void uncount(const Step& step);

  const SandboxBase& sandbox_;
  std::atomic<std::uint64_t> calls_that_faulted_ = 0;
  std::atomic<std::int64_t> bytes_kept_ = 0;

  std::mutex mutex_;  // Also for what changes in a step.
  std::vector<std::shared_ptr<Step>> steps_;
  std::size_t next_sweep_ = 0;  // With so many steps, those of unloaded classes are dropped.
};

}  // namespace cheri_jni::agent
