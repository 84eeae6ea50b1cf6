#include "jvm/agent/normal_end.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <memory>
#include <ranges>
#include <thread>
#include <vector>

#include "jvm/agent/agent.h"
#include "jvm/agent/exceptions.h"
#include "jvm/agent/java_support.h"
#include "jvm/agent/sandbox_registry.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

using Cells = std::vector<std::shared_ptr<Cell>>;
using ExitClock = std::chrono::steady_clock;

std::atomic<bool> exit_has_begun;
thread_local bool exit_waits_for_this_thread;

// `step` is a call like any other, so that the watchdog and `terminate` find it.
template <typename Step>
void run_unasked(JNIEnv* env, Cell& cell, const Step& step) {
  const ExceptionAside aside(env);
  {
    const LocalFrame frame(env);
    Visit visit(cell.sandbox().index());
    try {
      visit.guard(&cell);
      visit.enter(cell);
      step();
    } catch (...) {
      cell.fail(current_fault());
    }
    env->ExceptionClear();
  }
  static_cast<void>(guarded_cells());  // Whoever saw the call has let go, so the caller may drop the cell.
}

void finish(JNIEnv* env, Cell& cell) {
  run_unasked(env, cell, [&] { cell.finish(env); });
}

void finish_on_this_thread(const Cells& cells) {
  exit_waits_for_this_thread = true;
  JNIEnv* env = attach_as_daemon("cheri-jni exit");
  for (const std::shared_ptr<Cell>& cell : cells) {
    finish(env, *cell);
    while (cell->is_finishing()) {  // Another thread began it.
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  the_agent.vm->DetachCurrentThread();
}

struct Exit {
  Sandbox* sandbox;
  ExitClock::time_point deadline;
  std::future<void> done;
};

// On a thread of its own, because no limit can end Java code that a handler calls.
Exit begin_exit(Sandbox& sandbox, Cells cells) {
  std::packaged_task<void()> task([cells = std::move(cells)] { finish_on_this_thread(cells); });
  Exit exit{&sandbox, ExitClock::now() + time_to_end(sandbox.authority().policy()), task.get_future()};
  std::thread(std::move(task)).detach();
  return exit;
}

}  // namespace

std::chrono::nanoseconds time_to_end(const Policy& policy) {
  return policy.limits.timeout.count() != 0 ? policy.limits.timeout : kTimeToEnd;
}

void announce_unloading(JNIEnv* env, Cell& cell) {
  run_unasked(env, cell, [&] {
    // One that was reset since its last call has nothing to clean up, and its classes are gone.
    if (!cell.is_closed()) {
      cell.announce_unloading(env);
    }
  });
}

void finish_if_idle(JNIEnv* env, Cell& cell) {
  if (cell.owes_finish() && !cell.awaits_threads() && !guarded_cells().contains(&cell)) {
    finish(env, cell);
  }
}

void finish_all_at_exit() {
  exit_waits_for_this_thread = true;
  // Last loaded, first finished, as in one process. But one that is stuck must not cost the others their data.
  constexpr std::chrono::seconds kHeadStart{1};
  std::vector<Exit> exits;
  for (Sandbox* sandbox : std::views::reverse(all_sandboxes())) {
    Cells cells = sandbox->cells();
    std::erase_if(cells, [](const auto& cell) { return !cell->owes_finish() && !cell->is_finishing(); });
    if (!cells.empty()) {
      exit_has_begun = true;
      std::ranges::for_each(cells, [](const auto& cell) { cell->close(); });
      exits.push_back(begin_exit(*sandbox, std::move(cells)));
      exits.back().done.wait_until(std::min(exits.back().deadline, ExitClock::now() + kHeadStart));
    }
  }
  for (const Exit& exit : exits) {
    if (exit.done.wait_until(exit.deadline) == std::future_status::timeout) {
      const Fault late = late_end(exit.sandbox->authority().policy());
      for (const std::shared_ptr<Cell>& cell : exit.sandbox->cells()) {
        cell->cut_short(late);
      }
    }
  }
  for (Sandbox* sandbox : all_sandboxes()) {
    sandbox->fault_log().flush();
  }
}

bool is_jvm_exiting() { return exit_has_begun; }

void stop_if_exiting() {
  if (exit_has_begun) {
    // Not for ever: another agent's exit may be waiting for this thread.
    if (!exit_waits_for_this_thread) {
      sleep_as_java(std::chrono::minutes(1));
    }
    throw Fault(Reason::kTerminated, "has ended, because the JVM is exiting");
  }
}

Fault late_end(const Policy& policy) {
  const auto limit = std::chrono::ceil<std::chrono::milliseconds>(time_to_end(policy)).count();
  return {Reason::kTimeout, text("its exit handlers took longer than ", limit, " ms. To allow more, raise timeout=.")};
}

}  // namespace cheri_jni::agent
