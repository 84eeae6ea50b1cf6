// Which threads are in which cells. A call publishes this with plain stores; whoever frees or interrupts a cell pays
// for the fence.
#pragma once

#include <jni.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <unordered_set>
#include <utility>
#include <vector>

#include "jvm/boundary/fast_call.h"
#include "libcheri-jni/support/fence.h"

namespace cheri_jni::agent {

class Cell;

// One level of one thread's nested calls. Never freed.
struct CallRecord {
  // A hazard pointer: this cell is not disposed of. It may be stale, so other threads only compare it.
  std::atomic<Cell*> guarded = nullptr;

  // The same, once the thread has made sure that it is not stale. A fast path sets only this, and keeps its Cell alive.
  std::atomic<Cell*> entered = nullptr;
  std::atomic<std::uint64_t> serial = 0;            // Tells one call from the next.
  std::atomic<std::uint64_t> timed_out_serial = 0;  // The last call that the watchdog ended.

  CallRecord* inner = nullptr;

  // The watchdog's own.
  std::uint64_t watched_serial = 0;
  std::chrono::steady_clock::time_point first_watched;
};

// See fast_path.h. Other threads read only `record`.
struct FastPath {
  void lead_to(Cell& destination);

  std::uint64_t ticket = 0;  // Zero if it is closed.
  Cell* cell = nullptr;
  JNIEnv* env = nullptr;
  std::uintptr_t stack_floor = 0;
  std::atomic<std::uint64_t>* count = nullptr;
  boundary::FastCall call;
  CallRecord record;
  std::shared_ptr<Cell> kept;
};

// A thread's records. When it exits, they pass to the next new thread.
struct ThreadCalls {
  FastPath fast_path;
  std::size_t last_sandbox = 0;  // Called from outside all others, the long way.
  CallRecord* first = nullptr;
  CallRecord* next = nullptr;  // For the thread's next call.
  std::deque<CallRecord> records;

  // Calls made, by Sandbox::index. One shared counter would be the slowest part of a call.
  std::unique_ptr<std::atomic<std::uint64_t>[]> counts;
  std::size_t count_capacity = 0;
};

// In static thread-local storage, where native_entry.S can read it without a call.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadCalls* this_threads_calls asm(
    "cheri_jni_this_threads_calls");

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
    thread_->fast_path.ticket = 0;
    resume_at_ = record_;
    sandbox_index_ = sandbox_index;
    is_repeat_ = is_outermost() && std::exchange(thread_->last_sandbox, sandbox_index) == sandbox_index;
  }

  // Takes over the call that is in the thread's fast path.
  explicit Visit(ThreadCalls& thread) : thread_(&thread), record_(&thread.fast_path.record), resume_at_(thread.next) {}

  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() {
    leave();
    thread_->next = resume_at_;
  }

  [[nodiscard]] std::atomic<std::uint64_t>& counter() const { return thread_->counts[sandbox_index_]; }
  void count() const { increment(counter()); }

  [[nodiscard]] bool is_outermost() const {
    return record_ == thread_->first && thread_->fast_path.record.entered.load(std::memory_order_relaxed) == nullptr;
  }
  [[nodiscard]] bool is_repeat() const { return is_repeat_; }  // Of the last outermost visit's sandbox.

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
  CallRecord* resume_at_;
  std::size_t sandbox_index_ = 0;
  bool is_repeat_ = false;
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
