// What it takes for a sandbox's Global instance to follow another, while Java still holds the last one's pointers and
// numbers. See docs/restart.md.
#pragma once

#include <jni.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "jvm/agent/restart/back_off.h"
#include "jvm/agent/restart/caches.h"
#include "jvm/agent/restart/called_methods.h"
#include "jvm/agent/restart/set_up_log.h"
#include "jvm/agent/restart/stale_pointers.h"

namespace cheri_jni::agent {

// Looking at the stack on every call would be slow. A class is prepared just before it is initialised, and by the same
// thread. So that thread's calls are looked at until this many in a row were under no initialiser.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local int calls_to_look_at;
void note_class_prepared();

// Thread-safe. Whatever runs the library's code throws Fault or SetupError.
class Restarts {
 public:
  explicit Restarts(SandboxBase& sandbox) : set_up(sandbox), sandbox_(sandbox), called_(sandbox) {}

  // For a call that found no instance running. Throws Fault if it may not start one yet.
  void admit(const BoundMethod& method) const;

  // Runs `start` in a new instance, and then the library's set-up. `method` is the one that is being called, or null.
  void start(JNIEnv* env, CurrentCall& call, SandboxInstance& instance, jmethodID method,
             const std::function<void()>& start);

  // Whether a call must go through `call`. Otherwise BoundMethod::call does the same.
  [[nodiscard]] static bool is_needed(const SandboxInstance& instance, const BoundMethod& method) {
    return instance.successor != nullptr || calls_to_look_at != 0 ||
           !method.habits.are_known.load(std::memory_order_relaxed);
  }
  // An early call began before the instance had started.
  abi::Result call(JNIEnv* env, SandboxInstance& instance, BoundMethod& method, const abi::Arguments& given,
                   bool is_early);

  // Whether calls may go round all this, on a fast path.
  [[nodiscard]] bool allows_fast_path(const SandboxInstance& instance, const BoundMethod& method) const;

  // A fault that no call saw has been taken for a listener's sake. The next call on another thread throws it.
  void owe(const Fault& fault);
  static inline thread_local bool is_listeners_thread = false;

  // Java has asked for a fresh instance. With the second, it also answers for the numbers that it still holds.
  void forget_faults();
  void forgive();

  [[nodiscard]] bool has_started() const { return has_started_; }
  [[nodiscard]] State state() const;

  SetUpLog set_up;
  Caches caches;

 private:
  class Watcher;

  void learn_from_result(SandboxInstance& instance, BoundMethod& method, std::optional<jlong> number,
                         std::span<const std::optional<jlong>> arguments, std::vector<Word> objects);
  abi::Result call_and_learn(JNIEnv* env, SandboxInstance& instance, BoundMethod& method, CallArguments& arguments);
  void throw_what_is_owed();
  abi::Result refuse_pointer(JNIEnv* env, const BoundMethod& method, Word pointer);

  SandboxBase& sandbox_;
  BackOff back_off_;
  PointerFields pointer_fields_;
  CalledMethods called_;
  std::atomic<bool> has_given_pointers_ = false;  // To Java, as far as first calls show.
  std::atomic<bool> has_started_ = false;
  std::atomic<bool> is_forgiven_ = false;
  std::atomic<bool> withholds_numbers_ = false;
  std::atomic<bool> owes_fault_ = false;

  std::mutex mutex_;
  std::optional<Fault> owed_fault_;
};

}  // namespace cheri_jni::agent
