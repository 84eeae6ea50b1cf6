#include "jvm/agent/lifecycle/normal_end.h"

#include <chrono>
#include <memory>

#include "jvm/agent/lifecycle/watchdog.h"
#include "jvm/jdk/jni_support.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

void start_time_limit(SandboxInstance& instance) {
  instance.status().is_ending_normally = true;
  enforce_timeout(time_to_end(instance.sandbox().policy()));
}

void run_exit_handlers(JNIEnv* env, SandboxInstance& instance) {
  if (!instance.begin_finish()) {
    return;
  }
  const auto end_finish = [](SandboxInstance* finished) { finished->end_finish(); };
  const std::unique_ptr<SandboxInstance, decltype(end_finish)> finishing(&instance, end_finish);
  start_time_limit(instance);
  instance.context().finish(env);
  // System.exit stops such threads on plain JNI too.
  if (const auto threads = instance.context().holdings().non_daemon_threads; threads != 0 && !is_finishing_at_exit) {
    instance.abandon_finish(Fault(Reason::kTerminated, text(threads, " of its non-daemon threads had not finished")));
  }
}

// `step` is a call like any other, so that the watchdog and `terminate` find it.
template <typename Step>
void run_as_call(JNIEnv* env, SandboxInstance& instance, const Step& step) {
  const ExceptionSetAside set_aside(env);
  {
    const LocalFrame frame(env);
    CurrentCall call(instance.sandbox());
    try {
      call.enter(instance);
      step();
    } catch (...) {
      instance.status().fail_in_call(current_fault());
    }
    env->ExceptionClear();
  }
  await_calls();  // After this, the caller may drop the instance.
}

bool awaits_threads(SandboxInstance& instance) {
  return std::chrono::steady_clock::now() < instance.threads_deadline.load() &&
         instance.measure().holdings.non_daemon_threads != 0;
}

}  // namespace

void finish_in_call(JNIEnv* env, CurrentCall& call, SandboxInstance& instance) {
  const ExceptionSetAside set_aside(env);
  call.enter(instance);  // The time limit starts again.
  run_exit_handlers(env, instance);
  env->ExceptionClear();
}

void run_jni_on_unload(JNIEnv* env, SandboxInstance& instance) {
  run_as_call(env, instance, [&] {
    // One that was reset since its last call has nothing to clean up, and its classes are gone.
    if (!instance.status().is_closed()) {
      start_time_limit(instance);
      instance.unload(env);
    }
  });
}

void finish(JNIEnv* env, SandboxInstance& instance) {
  run_as_call(env, instance, [&] { run_exit_handlers(env, instance); });
}

void finish_if_idle(JNIEnv* env, SandboxInstance& instance) {
  if (instance.owes_finish() && !awaits_threads(instance) && !await_calls().awaits(instance.place())) {
    finish(env, instance);
  }
}

void allow_for_threads(SandboxInstance& instance) {
  instance.threads_deadline = std::chrono::steady_clock::now() + time_to_end(instance.sandbox().policy());
}

}  // namespace cheri_jni::agent
