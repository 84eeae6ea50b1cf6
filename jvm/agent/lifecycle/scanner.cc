#include "jvm/agent/lifecycle/scanner.h"

#include <chrono>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include "jvm/agent/half/membership.h"
#include "jvm/agent/instance/call_records.h"
#include "jvm/agent/lifecycle/object_scope.h"
#include "jvm/agent/lifecycle/retire_list.h"
#include "jvm/agent/lifecycle/sandbox.h"
#include "jvm/agent/reporting/monitoring.h"
#include "jvm/jdk/features.h"
#include "jvm/jdk/threads.h"
#include "libcheri-jni/support/once.h"

namespace cheri_jni::agent {
namespace {

using ScanClock = std::chrono::steady_clock;

// An instance is idle after one whole tick without a call, so it is scanned within two.
constexpr std::chrono::milliseconds kScanTick(250);
constexpr int kTicksBetweenOrphanChecks = 4;

// A busy instance is scanned when it passes any of these.
constexpr std::uint64_t kCallThreshold = 10'000;  // Of its whole sandbox.
constexpr std::uint64_t kQuarantineThreshold = 4096;
constexpr std::chrono::seconds kLongestBetweenScans(2);

// A scan stops the instance's threads, so a busy instance runs at least this many times as long as its last scan took.
constexpr int kWorkPerScan = 50;

std::mutex newly_active_mutex;
[[clang::no_destroy]] std::vector<std::weak_ptr<SandboxInstance>> newly_active;

// A library's exit handlers may take their time, which the other sandboxes' scans must not wait for.
void start_finisher() {
  static Once once;
  once.run([] {
    jdk::start_daemon("cheri-jni finisher", kScanTick, [](JNIEnv* env) {
      retire_list.finish_idle(env);
      retire_list.free_idle(env);
    });
  });
}

class Scanner {
 public:
  void tick(JNIEnv* env) {
    env_ = env;
    close_collected_objects();
    retire_list.free_idle(env_);
    if (retire_list.any_owes_finish()) {
      start_finisher();
    }
    retire_list.trim_memory();
    if (++ticks_ % kTicksBetweenOrphanChecks == 0) {
      forget_unloaded_halves(env_);
      boundary::collect_orphans(env_);
    }
    call_counts_.clear();
    watch_newly_active();
    if (watched_.empty()) {
      return;
    }
    calls_ = await_calls();
    std::erase_if(watched_, [&](Watched& watched) { return !look_at(watched); });
  }

  // A bean cannot be taken back, so a domain's sandboxes get none.
  static void register_management_beans(JNIEnv* env) {
    if (jdk::may_be_in_use(jdk::Feature::kManagementServer)) {
      for (const std::shared_ptr<Sandbox>& sandbox : all_sandboxes()) {
        if (sandbox->domain.is_application() && !std::exchange(sandbox->has_management_bean, true)) {
          register_management_bean(env, sandbox->name);
        }
      }
    }
  }

 private:
  struct Watched {
    std::weak_ptr<SandboxInstance> instance;
    std::uint64_t calls_at_scan;
    ScanClock::time_point last_scan;
    ScanClock::time_point earliest_scan;
  };

  void watch_newly_active() {
    std::unique_lock lock(newly_active_mutex);
    const std::vector<std::weak_ptr<SandboxInstance>> instances = std::exchange(newly_active, {});
    lock.unlock();
    const ScanClock::time_point now = ScanClock::now();
    for (const std::weak_ptr<SandboxInstance>& known : instances) {
      if (const std::shared_ptr<SandboxInstance> instance = known.lock()) {
        watched_.push_back({known, calls_of(*instance), now, now});
      }
    }
  }

  std::uint64_t calls_of(const SandboxInstance& instance) {
    const auto [count, is_new] = call_counts_.try_emplace(instance.sandbox().index);
    if (is_new) {
      count->second = calls_made(instance.sandbox());
    }
    return count->second;
  }

  // Says whether to go on watching.
  bool look_at(Watched& watched) {
    const std::shared_ptr<SandboxInstance> instance = watched.instance.lock();
    if (instance == nullptr) {
      return false;
    }
    // A call that is still running counts as activity in the next tick too, as it may end just before that.
    const bool running = calls_.awaits(instance->place());
    auto quiet = SandboxInstance::Activity::kQuiet;
    const bool idle =
        !running && instance->activity.compare_exchange_strong(quiet, SandboxInstance::Activity::kForgotten);
    if (!idle) {
      instance->activity = running ? SandboxInstance::Activity::kActive : SandboxInstance::Activity::kQuiet;
      instance->sandbox().close_fast_paths();  // A call on the fast path notes no activity.
    }
    const auto [usage, holdings] = instance->measure();
    const bool outstanding = usage.quarantined_slots + holdings.references + holdings.buffers + holdings.exports != 0;
    if (outstanding && (idle || is_due(watched, *instance, usage))) {
      scan(watched, *instance);
    }
    return !idle;
  }

  bool is_due(const Watched& watched, const SandboxInstance& instance, const Usage& usage) {
    const ScanClock::time_point now = ScanClock::now();
    return now >= watched.earliest_scan &&
           (calls_of(instance) - watched.calls_at_scan >= kCallThreshold ||
            usage.quarantined_slots >= kQuarantineThreshold || now - watched.last_scan >= kLongestBetweenScans);
  }

  void scan(Watched& watched, SandboxInstance& instance) {
    const ScanClock::time_point start = ScanClock::now();
    try {
      const LocalFrame frame(env_);
      const boundary::Leaks leaks = instance.scan(env_);
      instance.sandbox().statistics.count_scan(ScanClock::now() - start, leaks.buffers, leaks.references);
    } catch (...) {
      instance.report(current_fault());
    }
    watched.calls_at_scan = calls_of(instance);
    watched.last_scan = ScanClock::now();
    watched.earliest_scan = watched.last_scan + kWorkPerScan * (watched.last_scan - start);
  }

  JNIEnv* env_ = nullptr;
  std::uint64_t ticks_ = 0;
  std::vector<Watched> watched_;

  // Of this tick.
  GracePeriod calls_;
  std::unordered_map<std::size_t, std::uint64_t> call_counts_;
};

}  // namespace

void start_scanner() {
  static Once once;
  once.run([] {
    jdk::start_daemon("cheri-jni scanner", kScanTick, [scanner = Scanner()](JNIEnv* env) mutable {
      scanner.tick(env);
      flush_events(env);
      Scanner::register_management_beans(env);
    });
  });
}

void watch_instance(SandboxInstance& instance) {
  if (instance.activity.exchange(SandboxInstance::Activity::kActive) == SandboxInstance::Activity::kForgotten) {
    const std::lock_guard lock(newly_active_mutex);
    newly_active.push_back(instance.weak_from_this());
  }
}

}  // namespace cheri_jni::agent
