#include "jvm/agent/scanner.h"

#include <chrono>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include "jvm/agent/exceptions.h"
#include "jvm/agent/graveyard.h"
#include "jvm/agent/java_support.h"
#include "jvm/agent/object_scope.h"
#include "jvm/agent/sandbox.h"

namespace cheri_jni::agent {
namespace {

using ScanClock = std::chrono::steady_clock;

// A cell is idle after one whole tick without a call, so it is scanned within two.
constexpr std::chrono::milliseconds kScanTick(250);
constexpr int kTicksBetweenOrphanChecks = 4;

// A busy cell is scanned when it passes any of these.
constexpr std::uint64_t kCallThreshold = 10'000;  // Of its whole class.
constexpr std::uint64_t kQuarantineThreshold = 4096;
constexpr std::chrono::seconds kLongestBetweenScans(2);

// A scan stops the cell's threads, so a busy cell runs at least this many times as long as its last scan took.
constexpr int kWorkPerScan = 50;

std::mutex newly_active_mutex;
[[clang::no_destroy]] std::vector<std::weak_ptr<Cell>> newly_active;

// A library's exit handlers may take their time, which the other sandboxes' scans must not wait for.
void start_finisher() {
  static std::once_flag once;
  std::call_once(once, [] {
    start_daemon("cheri-jni finisher", kScanTick, [](JNIEnv* env) {
      finish_buried(env);
      reap(env);
    });
  });
}

class Scanner {
 public:
  void tick(JNIEnv* env) {
    env_ = env;
    close_collected_objects();
    reap(env_);
    if (any_buried_owes_finish()) {
      start_finisher();
    }
    trim_after_reaping();
    if (++ticks_ % kTicksBetweenOrphanChecks == 0) {
      boundary::collect_orphans(env_);
    }
    call_counts_.clear();
    watch_newly_active();
    if (watched_.empty()) {
      return;
    }
    busy_ = guarded_cells();
    std::erase_if(watched_, [&](Watched& watched) { return !visit(watched); });
  }

 private:
  struct Watched {
    std::weak_ptr<Cell> cell;
    std::uint64_t calls_at_scan;
    ScanClock::time_point last_scan;
    ScanClock::time_point earliest_scan;
  };

  void watch_newly_active() {
    std::unique_lock lock(newly_active_mutex);
    const std::vector<std::weak_ptr<Cell>> cells = std::exchange(newly_active, {});
    lock.unlock();
    const ScanClock::time_point now = ScanClock::now();
    for (const std::weak_ptr<Cell>& known : cells) {
      if (const std::shared_ptr<Cell> cell = known.lock()) {
        watched_.push_back({known, calls_of(*cell), now, now});
      }
    }
  }

  std::uint64_t calls_of(const Cell& cell) {
    const auto [count, is_new] = call_counts_.try_emplace(cell.sandbox().index());
    if (is_new) {
      count->second = calls_made(count->first);
    }
    return count->second;
  }

  // Says whether to go on watching.
  bool visit(Watched& watched) {
    const std::shared_ptr<Cell> cell = watched.cell.lock();
    if (cell == nullptr) {
      return false;
    }
    // A call that is still running counts as activity in the next tick too, as it may end just before that.
    const bool running = busy_.contains(cell.get());
    auto quiet = Cell::Activity::kQuiet;
    const bool idle = !running && cell->activity.compare_exchange_strong(quiet, Cell::Activity::kForgotten);
    if (!idle) {
      cell->activity = running ? Cell::Activity::kActive : Cell::Activity::kQuiet;
      cell->sandbox().close_fast_paths();  // A call on the fast path notes no activity.
    }
    const auto [usage, holdings] = cell->measure();
    const bool outstanding = usage.quarantined_slots + holdings.references + holdings.buffers + holdings.exports != 0;
    if (outstanding && (idle || is_due(watched, *cell, usage))) {
      scan(watched, *cell);
    }
    return !idle;
  }

  bool is_due(const Watched& watched, const Cell& cell, const Usage& usage) {
    const ScanClock::time_point now = ScanClock::now();
    return now >= watched.earliest_scan &&
           (calls_of(cell) - watched.calls_at_scan >= kCallThreshold ||
            usage.quarantined_slots >= kQuarantineThreshold || now - watched.last_scan >= kLongestBetweenScans);
  }

  void scan(Watched& watched, Cell& cell) {
    const ScanClock::time_point start = ScanClock::now();
    try {
      const LocalFrame frame(env_);
      const boundary::Leaks leaks = cell.scan(env_);
      cell.sandbox().count_scan(leaks, ScanClock::now() - start);
    } catch (...) {
      cell.report(current_fault());
    }
    watched.calls_at_scan = calls_of(cell);
    watched.last_scan = ScanClock::now();
    watched.earliest_scan = watched.last_scan + kWorkPerScan * (watched.last_scan - start);
  }

  JNIEnv* env_ = nullptr;
  std::uint64_t ticks_ = 0;
  std::vector<Watched> watched_;

  // Of this tick.
  std::unordered_set<const Cell*> busy_;
  std::unordered_map<std::size_t, std::uint64_t> call_counts_;
};

}  // namespace

void start_scanner() {
  static std::once_flag once;
  std::call_once(once, [] {
    start_daemon("cheri-jni scanner", kScanTick, [scanner = Scanner()](JNIEnv* env) mutable {
      scanner.tick(env);
      flush_events(env);
      register_management_beans(env);
    });
  });
}

void watch_cell(Cell& cell) {
  if (cell.activity.exchange(Cell::Activity::kActive) == Cell::Activity::kForgotten) {
    const std::lock_guard lock(newly_active_mutex);
    newly_active.push_back(cell.weak_from_this());
  }
}

}  // namespace cheri_jni::agent
