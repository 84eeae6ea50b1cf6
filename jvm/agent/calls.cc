#include "jvm/agent/calls.h"

#include <pthread.h>

#include <mutex>

#include "jvm/agent/cell.h"

namespace cheri_jni::agent {
namespace {

struct Threads {
  std::mutex mutex;
  std::deque<ThreadCalls> all;
  std::vector<ThreadCalls*> unused;
};
[[clang::no_destroy]] Threads all_threads;

void give_back_thread_calls(void* calls) {
  this_threads_calls = nullptr;
  static_cast<ThreadCalls*>(calls)->fast_path.ticket = 0;
  const std::lock_guard lock(all_threads.mutex);
  all_threads.unused.push_back(static_cast<ThreadCalls*>(calls));
}

ThreadCalls* take_thread_calls() {
  // A key's destructor, unlike a thread_local's, runs again if another destructor makes a call after it.
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    if (pthread_key_create(&created, give_back_thread_calls) != 0) {
      throw SetupError("the process has no thread-specific key left");
    }
    return created;
  }();
  if (all_threads.unused.empty()) {
    ThreadCalls& fresh = all_threads.all.emplace_back();
    fresh.first = &fresh.records.emplace_back();
    fresh.next = fresh.first;
    all_threads.unused.push_back(&fresh);
  }
  ThreadCalls* calls = all_threads.unused.back();
  all_threads.unused.pop_back();
  pthread_setspecific(key, calls);
  return calls;
}

template <typename Action>
void for_each_record(const Action& action) {
  const std::lock_guard lock(all_threads.mutex);
  for (ThreadCalls& thread : all_threads.all) {
    action(thread.fast_path.record);
    for (CallRecord& record : thread.records) {
      action(record);
    }
  }
}

}  // namespace

constinit thread_local ThreadCalls* this_threads_calls = nullptr;

// Under the lock, because calls_in_progress may have just seen the old cell.
void FastPath::lead_to(Cell& destination) {
  if (cell != &destination) {
    std::shared_ptr<Cell> other = destination.shared_from_this();
    const std::lock_guard lock(all_threads.mutex);
    kept.swap(other);
    cell = &destination;
  }
}

ThreadCalls& extend_thread_calls(std::size_t sandbox_index) {
  const std::lock_guard lock(all_threads.mutex);
  if (this_threads_calls == nullptr) {
    this_threads_calls = take_thread_calls();
  }
  ThreadCalls& thread = *this_threads_calls;
  if (thread.next->inner == nullptr) {
    thread.next->inner = &thread.records.emplace_back();
  }
  if (sandbox_index >= thread.count_capacity) {
    const std::size_t capacity = 2 * sandbox_index + 16;
    auto counts = std::make_unique<std::atomic<std::uint64_t>[]>(capacity);
    for (std::size_t index = 0; index < thread.count_capacity; ++index) {
      counts[index] = thread.counts[index].load();
    }
    thread.counts = std::move(counts);
    thread.count_capacity = capacity;
  }
  return thread;
}

std::vector<CallInProgress> calls_in_progress() {
  std::vector<CallInProgress> calls;
  for_each_record([&](CallRecord& record) {
    // A cell is freed only after guarded_cells has seen its last call leave, and that waits for the lock held here.
    if (Cell* cell = record.entered.load(std::memory_order_acquire)) {
      calls.push_back({&record, record.serial, cell->shared_from_this()});
    }
  });
  return calls;
}

std::unordered_set<const Cell*> guarded_cells() {
  heavy_fence();
  std::unordered_set<const Cell*> cells;
  for_each_record([&](const CallRecord& record) {
    cells.insert(record.guarded.load(std::memory_order_acquire));
    cells.insert(record.entered.load(std::memory_order_acquire));
  });
  return cells;
}

std::uint64_t calls_made(std::size_t sandbox_index) {
  const std::lock_guard lock(all_threads.mutex);
  std::uint64_t total = 0;
  for (const ThreadCalls& thread : all_threads.all) {
    total += sandbox_index < thread.count_capacity ? thread.counts[sandbox_index].load() : 0;
  }
  return total;
}

}  // namespace cheri_jni::agent
