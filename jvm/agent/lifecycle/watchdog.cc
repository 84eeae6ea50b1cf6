#include "jvm/agent/lifecycle/watchdog.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "jvm/agent/instance/call_records.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

using std::chrono::milliseconds;
using std::chrono::nanoseconds;

// A call is never ended early, and at most two periods late.
constexpr int kLooksPerTimeout = 20;
constexpr nanoseconds kShortestPeriod = milliseconds(1);
constexpr nanoseconds kLongestPeriod = milliseconds(100);

std::atomic<nanoseconds> watchdog_period = kLongestPeriod;

nanoseconds time_limit(SandboxInstance& instance) {
  const Policy& policy = instance.sandbox().policy();
  return instance.status().is_ending_normally ? time_to_end(policy) : policy.limits.timeout;
}

Fault timeout_fault(const char* complaint, nanoseconds limit) {
  return {Reason::kTimeout,
          text(complaint, std::chrono::ceil<milliseconds>(limit).count(), " ms. To allow more, raise timeout=.")};
}

void end_late_calls() {
  const auto before = std::chrono::steady_clock::now();
  const std::vector<CallInProgress> calls = calls_in_progress();
  const auto after = std::chrono::steady_clock::now();
  for (const auto& [record, stay, instance] : calls) {
    const nanoseconds limit = time_limit(*instance);
    if (record->watched_serial != stay.serial()) {
      record->watched_serial = stay.serial();
      record->first_watched = after;
    } else if (limit.count() != 0 && before - record->first_watched >= limit &&
               record->timed_out_serial != stay.serial()) {
      record->timed_out_serial = stay.serial();
      const bool is_ending = instance->status().is_ending_normally;
      instance->time_out(stay, is_ending ? late_end(instance->sandbox().policy()) : late_call(*instance));
    }
  }
}

// Not a Java thread: attaching allocates, and the call that must be ended may be holding up the collector.
void run_watchdog() {
  while (true) {
    std::this_thread::sleep_for(watchdog_period.load());
    try {
      end_late_calls();
    } catch (const std::exception& error) {
      log_line(text("the watchdog: ", error.what()));
    }
  }
}

}  // namespace

void enforce_timeout(nanoseconds timeout) {
  static std::mutex mutex;
  static bool running = false;
  if (timeout.count() == 0) {
    return;
  }
  const std::lock_guard lock(mutex);
  watchdog_period = std::clamp(timeout / kLooksPerTimeout, kShortestPeriod, watchdog_period.load());
  if (!running) {
    std::thread(run_watchdog).detach();
    running = true;
  }
}

nanoseconds time_to_end(const Policy& policy) {
  constexpr std::chrono::seconds kDefault{10};
  return policy.limits.timeout.count() != 0 ? policy.limits.timeout : kDefault;
}

Fault late_end(const Policy& policy) {
  return timeout_fault("its exit handlers took longer than ", time_to_end(policy));
}

Fault late_call(SandboxInstance& instance) {
  return timeout_fault("the call took longer than its limit of ", time_limit(instance));
}

}  // namespace cheri_jni::agent
