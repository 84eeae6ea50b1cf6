#include "jvm/agent/watchdog.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "jvm/agent/calls.h"
#include "jvm/agent/cell.h"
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

void end_late_calls() {
  const auto before = std::chrono::steady_clock::now();
  const std::vector<CallInProgress> calls = calls_in_progress();
  const auto after = std::chrono::steady_clock::now();
  for (const CallInProgress& call : calls) {
    const nanoseconds timeout = call.cell->time_limit();
    CallRecord& record = *call.record;
    if (record.watched_serial != call.serial) {
      record.watched_serial = call.serial;
      record.first_watched = after;
    } else if (timeout.count() != 0 && before - record.first_watched >= timeout &&
               record.timed_out_serial != call.serial) {
      record.timed_out_serial = call.serial;
      call.cell->time_out(call);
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

Fault as_timeout(const Fault& termination, nanoseconds timeout) {
  const auto limit = std::chrono::ceil<milliseconds>(timeout).count();
  Fault fault(Reason::kTimeout,
              text("the call took longer than its limit of ", limit, " ms. To allow more, raise timeout=."));
  fault.set_frames(termination.frames());
  return fault;
}

}  // namespace cheri_jni::agent
