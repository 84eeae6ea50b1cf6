#include "jvm/agent/dispatch/scopes.h"

#include "jvm/agent/lifecycle/jvm_exit.h"
#include "jvm/agent/lifecycle/watchdog.h"

namespace cheri_jni::agent {

SandboxInstance& enter_or_start(JNIEnv* env, CurrentCall& call, Sandbox& sandbox, InstanceHolder& holder,
                                jmethodID method) {
  constexpr int kMostAttempts = 16;
  stop_if_exiting();
  const InstanceHolder::Starter start = [&](SandboxInstance& instance) {
    // A predecessor may hold what the new instance needs: a file lock, or a place under the limit.
    retire_list.free_idle(env);
    const auto run_library = [&] { instance.start(env, admit_instance(env, sandbox)); };
    &holder == &sandbox.global ? sandbox.restarts.start(env, call, instance, method, run_library) : run_library();
  };
  // A set-up call that faults when it is repeated is left out of the next attempt.
  for (int attempt = 1;; ++attempt) {
    const std::uint64_t faulted = sandbox.restarts.set_up.calls_that_faulted();
    try {
      return retry_after_shortage(env, [&]() -> SandboxInstance& { return holder.enter(call, start); });
    } catch (const Fault&) {
      if (attempt == kMostAttempts || faulted == sandbox.restarts.set_up.calls_that_faulted()) {
        throw;
      }
    }
  }
}

void leave_closed_instance(JNIEnv* env, CurrentCall& call, InstanceHolder& holder) {
  const std::shared_ptr<SandboxInstance> instance = call.instance()->shared_from_this();
  call.leave();
  holder.renew();
  finish_if_idle(env, *instance);
  retire_list.free_idle(env);
}

Fault end_failed_call(CurrentCall& call) {
  Fault fault = current_fault();
  if (SandboxInstance* instance = call.instance()) {
    if (call.timed_out() && fault.reason() == Reason::kTerminated) {
      Fault timeout = late_call(*instance);
      timeout.set_frames(fault.frames());
      fault = timeout;
    }
    const bool never_started = fault.reason() == Reason::kUnavailable && instance->status().is_closed();
    if (!never_started && instance->engine().has_ended()) {
      instance->status().fail_in_call(fault);
      static_cast<Sandbox&>(instance->sandbox()).restarts.caches.clear_for(current_environment(), instance);
    } else {
      instance->sandbox().fault_log.write(FaultLog::Occasion::kCallAlone, fault);
    }
  }
  call.leave();
  return fault;
}

}  // namespace cheri_jni::agent
