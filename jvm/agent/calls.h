// Which threads are in which cells. A call publishes this with plain stores; whoever frees or interrupts a cell pays
// for the fence.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <unordered_set>
#include <vector>

#include "libcheri-jni/support/fence.h"

namespace cheri_jni::agent {

class Cell;

// One level of one thread's nested calls. Never freed.
struct CallRecord {
  // A hazard pointer: this cell is not disposed of. It may be stale, so other threads only compare it.
  std::atomic<Cell*> guarded = nullptr;

  // The same, once the thread has made sure that it is not stale.
  std::atomic<Cell*> entered = nullptr;
  std::atomic<std::uint64_t> serial = 0;            // Tells one call from the next.
  std::atomic<std::uint64_t> timed_out_serial = 0;  // The last call that the watchdog ended.

  CallRecord* inner = nullptr;

  // The watchdog's own.
  std::uint64_t watched_serial = 0;
  std::chrono::steady_clock::time_point first_watched;
};

// A thread's records. When it exits, they pass to the next new thread.
struct ThreadCalls {
  CallRecord* next = nullptr;  // For the thread's next call.
  std::deque<CallRecord> records;

  // Calls made, by Sandbox::index. One shared counter would be the slowest part of a call.
  std::unique_ptr<std::atomic<std::uint64_t>[]> counts;
  std::size_t count_capacity = 0;
};

extern constinit thread_local ThreadCalls* this_threads_calls;

// Makes room for one more level and for this sandbox's count.
ThreadCalls& extend_thread_calls(std::size_t sandbox_index);

// One call from Java, from before it has a cell until it has left.
class Visit {
 public:
  explicit Visit(std::size_t sandbox_index) : thread_(this_threads_calls) {
    if (thread_ == nullptr || thread_->next->inner == nullptr || sandbox_index >= thread_->count_capacity)
        [[unlikely]] {
      thread_ = &extend_thread_calls(sandbox_index);
    }
    record_ = thread_->next;
    thread_->next = record_->inner;
    sandbox_index_ = sandbox_index;
  }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() {
    leave();
    thread_->next = record_;
  }

  void count() { increment(thread_->counts[sandbox_index_]); }

  // The caller then checks that `cell` is still where it found it, or holds a lock that keeps it there.
  void guard(Cell* cell) {
    record_->guarded.store(cell, std::memory_order_relaxed);
    light_fence();
  }

  // From here on, a timeout or `terminate` can find the call.
  void enter(Cell& cell) {
    increment(record_->serial);
    record_->entered.store(&cell, std::memory_order_release);
    light_fence();
  }

  // The cell may be gone as soon as this returns.
  void leave() {
    record_->entered.store(nullptr, std::memory_order_release);
    record_->guarded.store(nullptr, std::memory_order_release);
  }

  [[nodiscard]] Cell* cell() const { return record_->entered.load(std::memory_order_relaxed); }
  [[nodiscard]] bool timed_out() const { return record_->timed_out_serial == record_->serial; }

 private:
  // Only the owning thread writes these counters.
  static void increment(std::atomic<std::uint64_t>& counter) {
    counter.store(counter.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

  ThreadCalls* thread_;
  CallRecord* record_;
  std::size_t sandbox_index_;
};

struct CallInProgress {
  CallRecord* record;
  std::uint64_t serial;
  std::shared_ptr<Cell> cell;

  [[nodiscard]] bool has_returned() const { return record->entered != cell.get() || record->serial != serial; }
};

std::vector<CallInProgress> calls_in_progress();

// A cell that could no longer be found before this was called, and is not in the result, will never be entered again.
std::unordered_set<const Cell*> guarded_cells();

std::uint64_t calls_made(std::size_t sandbox_index);

}  // namespace cheri_jni::agent
