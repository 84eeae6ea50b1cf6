#include "jvm/agent/instance/call_records.h"

#include <pthread.h>

#include <mutex>

namespace cheri_jni::agent {
namespace {

ThreadRecords<ThreadCalls> all_thread_calls;

// Held while a ThreadCalls grows, and while another thread reads it.
std::mutex records_mutex;

void give_back_thread_calls(void* value) {
  auto& thread = *static_cast<ThreadCalls*>(value);
  this_threads_calls = nullptr;
  thread.fast_path.version = 0;
  ThreadRecords<ThreadCalls>::give_back(thread);
}

ThreadCalls& take_thread_calls() {
  // A key's destructor, unlike a thread_local's, runs again if another destructor makes a call after it.
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    if (pthread_key_create(&created, give_back_thread_calls) != 0) {
      throw SetupError("the process has no thread-specific key left");
    }
    return created;
  }();
  ThreadCalls& thread = all_thread_calls.take();
  if (thread.first == nullptr) {
    thread.first = &thread.records.emplace_back();
    thread.next = thread.first;
  }
  pthread_setspecific(key, &thread);
  return thread;
}

template <typename Action>
void for_each_record(const Action& action) {
  const std::lock_guard lock(records_mutex);
  all_thread_calls.for_each([&](ThreadCalls& thread) {
    action(thread.fast_path.record);
    for (CallRecord& record : thread.records) {
      action(record);
    }
  });
}

}  // namespace

constinit thread_local ThreadCalls* this_threads_calls = nullptr;

// Under the lock, because calls_in_progress may have just seen the old instance.
void FastPath::lead_to(SandboxInstance& destination) {
  if (instance != &destination) {
    std::shared_ptr<SandboxInstance> other = destination.shared_from_this();
    const std::lock_guard lock(records_mutex);
    kept.swap(other);
    instance = &destination;
  }
}

ThreadCalls& extend_thread_calls(std::size_t sandbox_index) {
  const std::lock_guard lock(records_mutex);
  if (this_threads_calls == nullptr) {
    this_threads_calls = &take_thread_calls();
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
    // An instance is destroyed only after await_calls has seen its last call leave, which takes the lock held here.
    if (const Stay stay(record.presence); stay.place() != 0 && !stay.is_marked()) {
      calls.push_back({&record, stay, reinterpret_cast<SandboxInstance*>(stay.place())->shared_from_this()});
    }
  });
  return calls;
}

GracePeriod await_calls() {
  GracePeriod grace = GracePeriod::begin();
  for_each_record([&](const CallRecord& record) { grace.await(record.presence); });
  return grace;
}

std::uint64_t calls_made(const SandboxBase& sandbox) {
  const std::lock_guard lock(records_mutex);
  std::uint64_t total = 0;
  all_thread_calls.for_each([&](const ThreadCalls& thread) {
    total += sandbox.index < thread.count_capacity ? thread.counts[sandbox.index].load() : 0;
  });
  return total;
}

}  // namespace cheri_jni::agent
