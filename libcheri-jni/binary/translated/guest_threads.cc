#include "libcheri-jni/binary/translated/guest_threads.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "libcheri-jni/abi/process_memory.h"
#include "libcheri-jni/system/core/cancellation.h"

namespace cheri_jni::binary::translated {
namespace {

std::uint64_t own_nanoseconds(const GuestThread& thread) {
  timespec used{};
  const bool is_known = thread.is_librarys && clock_gettime(thread.clock, &used) == 0;
  return is_known ? static_cast<std::uint64_t>(system_calls::duration_of(used).count()) : 0;
}

}  // namespace

GuestThread::GuestThread(translator::Machine& machine, const ThreadFacts& given_facts, bool is_started_by_library)
    : is_librarys(is_started_by_library), host_id(gettid()), facts(given_facts), processor(machine) {
  facts.id = facts.id != 0 ? facts.id : host_id;
  pthread_getcpuclockid(pthread_self(), &clock);
  system_calls::unblock_wake_up_signal();
}

// Real-time signals are queued, so a guest that asks again and again must not get one for each time.
void GuestThread::interrupt() {
  if (!is_interrupted.exchange(true)) {
    processor.interrupt();
    wake();
  }
}

// A thread that has not run since the last signal has yet to get it, and the queue is shared with all that the user
// runs. The seconds are for where processor time is counted coarsely.
void GuestThread::wake() {
  if (state == State::kOutside) {
    return;
  }
  timespec used{};
  clock_gettime(clock, &used);
  if (const std::int64_t now = system_calls::duration_of(used).count() + seconds(); last_wake.exchange(now) != now) {
    tgkill(getpid(), host_id, system_calls::wake_up_signal());
  }
}

std::int64_t GuestThread::seconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec;
}

// The runtime answers in microseconds. This only has to tell silence from a very busy machine.
TimedRequest::TimedRequest(GuestThread& thread) : thread_(thread) {
  constexpr std::int64_t kPatienceInSeconds = 60;
  if (thread_.requests++ == 0) {
    thread_.request_deadline = GuestThread::seconds() + kPatienceInSeconds;
  }
}

TimedRequest::~TimedRequest() {
  if (--thread_.requests == 0) {
    thread_.request_deadline = 0;
  }
}

GuestThread& GuestThreads::add(translator::Machine& machine, const ThreadFacts& facts, bool is_started_by_library) {
  const std::lock_guard lock(mutex_);
  return threads_.emplace_back(machine, facts, is_started_by_library);
}

ThreadFacts GuestThreads::remove(GuestThread& thread, bool is_handed_over) {
  const std::lock_guard lock(mutex_);
  const ThreadFacts facts = thread.facts;
  nanoseconds_of_ended_ += own_nanoseconds(thread);
  if (facts.channel != 0 && !is_handed_over) {
    free_channels_.push_back(facts.channel);
  }
  threads_.remove_if([&](const GuestThread& each) { return &each == &thread; });
  return facts;
}

std::uint32_t GuestThreads::channel_of(GuestThread& thread) {
  if (thread.facts.channel == 0) {
    const std::lock_guard lock(mutex_);
    if (!free_channels_.empty()) {
      thread.facts.channel = free_channels_.back();
      free_channels_.pop_back();
    } else if (last_channel_ < CHERI_JNI_CHANNELS - 1) {
      thread.facts.channel = ++last_channel_;
    }
  }
  return thread.facts.channel;
}

void GuestThreads::for_each(const std::function<void(GuestThread&)>& action) {
  const std::lock_guard lock(mutex_);
  std::ranges::for_each(threads_, action);
}

bool GuestThreads::with_thread(GuestInteger<pid_t> id, const std::function<void(GuestThread&)>& action) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(threads_, [&](const GuestThread& each) { return id == each.facts.id; });
  if (found != threads_.end()) {
    action(*found);
  }
  return found != threads_.end();
}

std::uint64_t GuestThreads::processor_nanoseconds() {
  const std::lock_guard lock(mutex_);
  std::uint64_t total = nanoseconds_of_ended_;
  for (const GuestThread& thread : threads_) {
    total += own_nanoseconds(thread);
  }
  return total;
}

std::size_t GuestThreads::count() {
  const std::lock_guard lock(mutex_);
  return threads_.size();
}

}  // namespace cheri_jni::binary::translated
