#include "jvm/agent/lifecycle/jvm_exit.h"

#include <algorithm>
#include <future>
#include <ranges>
#include <thread>
#include <vector>

#include "jvm/agent/lifecycle/normal_end.h"
#include "jvm/agent/lifecycle/sandbox.h"
#include "jvm/agent/lifecycle/watchdog.h"
#include "jvm/jdk/threads.h"

namespace cheri_jni::agent {
namespace {

using ExitClock = std::chrono::steady_clock;

thread_local bool exit_waits_for_this_thread;

void finish_on_this_thread(const Instances& instances) {
  exit_waits_for_this_thread = true;
  JNIEnv* env = jdk::attach_as_daemon("cheri-jni exit");
  for (const auto& instance : instances) {
    finish(env, *instance);
    while (instance->is_finishing()) {  // Another thread began it.
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  jvm.machine->DetachCurrentThread();
}

struct Exit {
  Sandbox* sandbox;
  ExitClock::time_point deadline;
  std::future<void> done;
};

// On a thread of its own, because no limit can end Java code that a handler calls.
Exit begin_exit(Sandbox& sandbox, Instances instances) {
  std::packaged_task<void()> task([instances = std::move(instances)] { finish_on_this_thread(instances); });
  Exit exit{&sandbox, ExitClock::now() + time_to_end(sandbox.policy()), task.get_future()};
  std::thread(std::move(task)).detach();
  return exit;
}

}  // namespace

void end_thread_early() {
  for (const std::shared_ptr<Sandbox>& sandbox : all_sandboxes()) {
    if (sandbox->code.is_loaded()) {
      sandbox->code.get()->sandbox_class->end_thread_early();
    }
  }
}

void finish_all_at_exit() {
  exit_waits_for_this_thread = true;
  // Last loaded, first finished, as in one process. But one that is stuck must not cost the others their data.
  constexpr std::chrono::seconds kHeadStart{1};
  std::vector<Exit> exits;
  const Sandboxes sandboxes = all_sandboxes();
  for (const std::shared_ptr<Sandbox>& sandbox : std::views::reverse(sandboxes)) {
    Instances instances = SandboxInstance::all_of(*sandbox);
    std::erase_if(instances, [](const auto& each) { return !each->owes_finish() && !each->is_finishing(); });
    if (!instances.empty()) {
      is_finishing_at_exit = true;
      std::ranges::for_each(instances, [](const auto& each) { each->status().close(); });
      exits.push_back(begin_exit(*sandbox, std::move(instances)));
      exits.back().done.wait_until(std::min(exits.back().deadline, ExitClock::now() + kHeadStart));
    }
  }
  for (const Exit& exit : exits) {
    if (exit.done.wait_until(exit.deadline) == std::future_status::timeout) {
      for (const auto& instance : SandboxInstance::all_of(*exit.sandbox)) {
        instance->abandon_finish(late_end(exit.sandbox->policy()));
      }
    }
  }
  for (const std::shared_ptr<Sandbox>& sandbox : sandboxes) {
    sandbox->fault_log.flush();
    if (!sandbox->domain.is_application()) {
      sandbox->domain.configuration->finish();
    }
  }
}

void stop_if_exiting() {
  if (is_finishing_at_exit) {
    // Not for ever: another agent's exit may be waiting for this thread.
    if (!exit_waits_for_this_thread) {
      jdk::sleep_as_java(std::chrono::minutes(1));
    }
    throw Fault(Reason::kTerminated, "has ended, because the JVM is exiting");
  }
}

}  // namespace cheri_jni::agent
