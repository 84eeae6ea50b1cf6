#include "libcheri-jni/capability/services/thread_ends.h"

#include <atomic>
#include <future>
#include <map>
#include <shared_mutex>
#include <utility>

#include "libcheri-jni/capability/threads/thread.h"

namespace cheri_jni::capability {

// Threads may outlive the instance, so they reach it through this.
struct ThreadEnds::Link {
  Link(Instance& instance, Owner& owner, std::chrono::nanoseconds timeout)
      : instance(&instance), owner(owner), timeout(timeout) {}

  std::shared_mutex mutex;
  Instance* instance;  // Null once it is destroyed or recycled.
  std::atomic<bool> is_closed = false;
  Owner& owner;
  std::chrono::nanoseconds timeout;
};

namespace {

// The embedder's watchdog knows only of the calls that it makes itself.
void call_within(std::chrono::nanoseconds timeout, Instance& instance, EntryPoint function, Host& host) {
  std::future<void> watchdog;
  std::promise<void> returned;  // Its destruction lets the watchdog go, whose own then waits for it.
  if (timeout.count() != 0) {
    watchdog = std::async(std::launch::async, [&instance, timeout, end = returned.get_future()] {
      if (end.wait_for(timeout) == std::future_status::timeout) {
        instance.terminate(
            Fault(Reason::kTimeout, "the destructor of a thread's key ran too long. To allow it, raise timeout=."));
      }
    });
  }
  instance.call(function, {}, host);
}

void serve_thread_end(ThreadEnds::Link& link, EntryPoint function) noexcept {
  const std::shared_lock lock(link.mutex);
  if (link.instance == nullptr || link.is_closed || link.instance->has_ended()) {
    return;
  }
  try {
    link.owner.adopt_thread([&](Host& host) { call_within(link.timeout, *link.instance, function, host); });
  } catch (...) {
    if (const Fault fault = current_fault(); fault.reason() != Reason::kTerminated) {
      link.instance->terminate(fault);
      link.owner.report(fault);
    }
  }
}

class PendingEnds;
constinit thread_local PendingEnds* pending_ends = nullptr;
constinit thread_local bool has_served_thread_end = false;

// Its destructor runs before those of pthread keys, one of which takes the thread's Thread away.
class PendingEnds {
 public:
  PendingEnds() { pending_ends = this; }
  PendingEnds(const PendingEnds&) = delete;
  PendingEnds& operator=(const PendingEnds&) = delete;

  ~PendingEnds() { serve(); }

  void serve() {
    pending_ends = nullptr;
    has_served_thread_end = true;
    // As a thread leaves the JVM, it gets back the signal mask that it came with, under which nothing might stop it.
    Thread::unblock_signals();
    for (const auto& [weak_link, function] : std::exchange(functions_, {})) {
      if (const auto link = weak_link.lock()) {
        serve_thread_end(*link, function);
      }
    }
  }

  void add(const std::shared_ptr<ThreadEnds::Link>& link, EntryPoint function) {
    if (functions_.size() >= next_pruning_) {
      std::erase_if(functions_, [](const auto& entry) { return entry.first.expired(); });
      next_pruning_ = 2 * functions_.size() + 1;
    }
    functions_.insert_or_assign(link, function);
  }

 private:
  std::map<std::weak_ptr<ThreadEnds::Link>, EntryPoint, std::owner_less<>> functions_;
  std::size_t next_pruning_ = 1;
};

}  // namespace

void ThreadEnds::add(Instance& instance, Owner& owner, std::chrono::nanoseconds timeout, EntryPoint function) {
  if (has_served_thread_end) {
    return;
  }
  thread_local PendingEnds pending;
  const std::scoped_lock lock(mutex_);
  if (link_ == nullptr) {
    link_ = std::make_shared<Link>(instance, owner, timeout);
    has_link_ = true;
  }
  pending.add(link_, function);
}

void ThreadEnds::close() {
  const std::scoped_lock lock(mutex_);
  if (link_ != nullptr) {
    link_->is_closed = true;
  }
}

void ThreadEnds::serve_this_thread() {
  if (pending_ends != nullptr) {
    pending_ends->serve();
  }
}

ThreadEnds::~ThreadEnds() {
  if (link_ != nullptr) {
    const std::unique_lock lock(link_->mutex);
    link_->instance = nullptr;
  }
}

bool ThreadEnds::try_cut_link() {
  const std::scoped_lock own_lock(mutex_);
  const std::shared_ptr<Link> link = link_;
  const std::unique_lock lock(link->mutex, std::try_to_lock);
  if (lock) {
    link->instance = nullptr;
    link_ = nullptr;
    has_link_ = false;
  }
  return lock.owns_lock();
}

}  // namespace cheri_jni::capability
