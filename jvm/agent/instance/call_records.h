// Which threads are in which instances. A call says so with plain stores, and whoever frees or interrupts an instance
// pays for the fence: see libcheri-jni/support/grace_period.h.
#pragma once

#include <jni.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "jvm/agent/instance/sandbox_instance.h"
#include "jvm/boundary/fast_call.h"
#include "libcheri-jni/binary/translated/fast_path.h"
#include "libcheri-jni/support/grace_period.h"

namespace cheri_jni::agent {

class InstanceHolder;

// One level of one thread's nested calls. Never freed.
struct CallRecord {
  // Its place is an instance. It is marked until the thread has made sure that the instance still exists, and until
  // then other threads may only compare it.
  Presence presence;
  std::atomic<std::uint64_t> timed_out_serial = 0;  // The last call that the watchdog ended.

  CallRecord* inner = nullptr;

  // The watchdog's own.
  std::uint64_t watched_serial = 0;
  std::chrono::steady_clock::time_point first_watched;
};

// See dispatch/fast_path.h. Other threads read only `record`.
struct FastPath {
  void lead_to(SandboxInstance& destination);

  std::uint64_t version = 0;                                    // Zero if it is closed.
  const std::atomic<std::uint64_t>* sandbox_version = nullptr;  // What that must equal. Good during a call.
  SandboxInstance* instance = nullptr;
  InstanceHolder* holder = nullptr;  // That instance's. Good during a call.
  JNIEnv* env = nullptr;
  std::uintptr_t stack_floor = 0;
  std::atomic<std::uint64_t>* count = nullptr;
  boundary::FastCall call;
  CallRecord record;
  const AtomicEntry* functions = nullptr;  // A translated instance's EntryTable.
  std::size_t function_count = 0;
  binary::translated::FastPath translated;
  std::shared_ptr<SandboxInstance> kept;  // Keeps `instance` alive, so the record needs no mark.
};

// A thread's records. When it exits, they pass to the next new thread.
struct ThreadCalls {
  FastPath fast_path;
  const void* last_scope = nullptr;   // Of its last outermost call on the slow path. Only to be compared.
  std::size_t repeats = 0;            // How many such calls in a row before that one had the same.
  std::shared_ptr<void> last_object;  // For Object scope: see lifecycle/object_scope.cc.
  CallRecord* first = nullptr;
  CallRecord* next = nullptr;  // For the thread's next call.
  std::deque<CallRecord> records;

  // Calls made, by SandboxBase::index. One shared counter would be the slowest part of a call.
  std::unique_ptr<std::atomic<std::uint64_t>[]> counts;
  std::size_t count_capacity = 0;
};

// In static thread-local storage, where native_entry.S can read it without a call.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadCalls* this_threads_calls asm(
    "cheri_jni_this_threads_calls");

// Makes room for one more level and for this sandbox's count.
ThreadCalls& extend_thread_calls(std::size_t sandbox_index);

// This thread's call from Java, from before it has an instance until it has left.
class CurrentCall {
 public:
  explicit CurrentCall(const SandboxBase& sandbox) : thread_(this_threads_calls), sandbox_index_(sandbox.index) {
    if (thread_ == nullptr || thread_->next->inner == nullptr || sandbox_index_ >= thread_->count_capacity)
        [[unlikely]] {
      thread_ = &extend_thread_calls(sandbox_index_);
    }
    record_ = thread_->next;
    thread_->next = record_->inner;
    thread_->fast_path.version = 0;
    resume_at_ = record_;
  }

  // Takes over the call that is on the thread's fast path.
  explicit CurrentCall(ThreadCalls& thread)
      : thread_(&thread), record_(&thread.fast_path.record), resume_at_(thread.next) {}

  CurrentCall(const CurrentCall&) = delete;
  CurrentCall& operator=(const CurrentCall&) = delete;
  ~CurrentCall() {
    leave();
    thread_->next = resume_at_;
  }

  // Only the owning thread writes its counters.
  [[nodiscard]] std::atomic<std::uint64_t>& counter() const { return thread_->counts[sandbox_index_]; }
  void count() const { counter().store(counter().load(std::memory_order_relaxed) + 1, std::memory_order_relaxed); }

  [[nodiscard]] bool is_outermost() const {
    return record_ == thread_->first && thread_->fast_path.record.presence.place.load(std::memory_order_relaxed) == 0;
  }

  // Once. `scope` is what gives the call its instance. Says how many outermost calls in a row have had it before, or
  // zero if this one is nested.
  std::size_t count_repeats(const void* scope) {
    if (!is_outermost()) {
      return 0;
    }
    return thread_->repeats = std::exchange(thread_->last_scope, scope) == scope ? thread_->repeats + 1 : 0;
  }

  // For an instance that the caller keeps alive. From here on it is not disposed of, and a timeout or `terminate` can
  // find the call.
  void enter(SandboxInstance& instance) { record_->presence.enter(instance.place()); }

  // The same for the instance in `source`, if any, which another thread may be replacing and freeing.
  [[nodiscard]] SandboxInstance* try_enter(const std::atomic<SandboxInstance*>& source) {
    SandboxInstance* instance = source.load(std::memory_order_acquire);
    record_->presence.enter(reinterpret_cast<Place>(instance) | Presence::kMark);
    if (instance == nullptr || instance != source.load(std::memory_order_acquire)) [[unlikely]] {
      leave();
      return nullptr;
    }
    record_->presence.update(instance->place());
    return instance;
  }

  // The instance may be gone as soon as this returns.
  void leave() { record_->presence.leave(); }

  [[nodiscard]] SandboxInstance* instance() const {
    return reinterpret_cast<SandboxInstance*>(record_->presence.place.load(std::memory_order_relaxed));
  }
  [[nodiscard]] bool timed_out() const { return record_->timed_out_serial == record_->presence.serial; }

 private:
  ThreadCalls* thread_;
  CallRecord* record_;
  CallRecord* resume_at_;
  std::size_t sandbox_index_ = 0;
};

// Some thread's call, as another thread saw it.
struct CallInProgress {
  CallRecord* record;
  Stay stay;
  std::shared_ptr<SandboxInstance> instance;
};

// Takes no fence, so it may miss a call that has only just begun.
std::vector<CallInProgress> calls_in_progress();

// Awaits all calls. An instance that no new call could find before this, and that the result does not await, will never
// be entered again. And no thread is still on its way from a record to that instance, so it may be destroyed.
GracePeriod await_calls();

std::uint64_t calls_made(const SandboxBase& sandbox);

}  // namespace cheri_jni::agent
