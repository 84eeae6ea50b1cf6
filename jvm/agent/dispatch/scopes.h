// Runs something in the instance that a scope calls for, and deals with what becomes of that instance.
#pragma once

#include <jni.h>

#include <memory>
#include <utility>

#include "jvm/agent/instance/call_records.h"
#include "jvm/agent/lifecycle/normal_end.h"
#include "jvm/agent/lifecycle/reclaim.h"
#include "jvm/agent/lifecycle/retire_list.h"
#include "jvm/agent/lifecycle/sandbox.h"

namespace cheri_jni::agent {

// The rare steps of the two functions below.
[[gnu::cold]] SandboxInstance& enter_or_start(JNIEnv* env, CurrentCall& call, Sandbox& sandbox, InstanceHolder& holder,
                                              jmethodID method);
[[gnu::cold]] void leave_closed_instance(JNIEnv* env, CurrentCall& call, InstanceHolder& holder);

// In a handler: leaves the call's instance, and says what to tell Java. Closes the instance if it has ended.
[[gnu::cold]] Fault end_failed_call(CurrentCall& call);

// Global and Object scope. Enters the holder's instance, unless the call is in it already. Gives what
// `action(instance)` does, or throws Fault. `method` is the one that Java is calling, if any. `entered` saves looking
// for the instance that the call is in.
template <typename Action>
[[gnu::always_inline]] inline auto in_held_instance(JNIEnv* env, CurrentCall& call, Sandbox& sandbox,
                                                    InstanceHolder& holder, const Action& action,
                                                    jmethodID method = nullptr, SandboxInstance* entered = nullptr) {
  try {
    if (entered == nullptr) {
      entered = call.instance() != nullptr ? call.instance() : holder.try_enter(call);
    }
    SandboxInstance& instance = entered != nullptr ? *entered : enter_or_start(env, call, sandbox, holder, method);
    const auto result = action(instance);
    if (instance.status().is_closed()) [[unlikely]] {
      leave_closed_instance(env, call, holder);
    }
    return result;
  } catch (...) {
    const Fault fault = end_failed_call(call);
    holder.renew();
    retire_list.free_idle(env);
    throw Fault(fault);
  }
}

// Method scope.
template <typename Action>
auto in_fresh_instance(JNIEnv* env, CurrentCall& call, Sandbox& sandbox, const Action& action) {
  std::shared_ptr<SandboxInstance> instance;
  decltype(action(*instance)) result{};
  try {
    retry_after_shortage(env, [&] {
      if (instance != nullptr) [[unlikely]] {
        call.leave();
        retire_list.add(std::move(instance));
      }
      instance = sandbox.pool.take();
      call.enter(*instance);
      instance->start(env, admit_instance(env, sandbox));
    });
    result = action(*instance);
    if (instance->engine().needs_finish()) {
      finish_in_call(env, call, *instance);
    }
  } catch (...) {
    const Fault fault = end_failed_call(call);
    if (instance != nullptr) {
      retire_list.add(std::move(instance));
    }
    retire_list.free_idle(env);
    throw Fault(fault);
  }
  call.leave();
  sandbox.pool.give_back(env, std::move(instance));
  return result;
}

}  // namespace cheri_jni::agent
