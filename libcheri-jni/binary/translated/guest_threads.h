// The threads of a translated instance. Each is one of the guest's C library, and one thread of the host runs it.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <vector>

#include "libcheri-jni/arch/x86_64/translated/linux_abi.h"
#include "libcheri-jni/untrusted.h"

namespace cheri_jni::binary::translated {

// What Linux would keep for a thread. It stays with the guest's thread if another of the host's takes that over.
struct ThreadFacts {
  pid_t id = 0;  // That of the host's thread that ran it first.
  Word id_to_clear = 0;
  Word robust_list = 0;
  Word signal_stack = 0;
  Word signal_stack_size = 0;
  std::uint32_t channel = 0;  // Zero until it needs one.

  // As sigaltstack gives them, for a thread with this stack pointer.
  [[nodiscard]] int signal_stack_flags(Word stack) const {
    return signal_stack_size == 0 ? SS_DISABLE : (stack - signal_stack - 1 < signal_stack_size ? SS_ONSTACK : 0);
  }
};

// Only its host thread uses it, but for what is atomic or constant.
struct alignas(64) GuestThread {
  enum class State : std::uint8_t {
    kOutside,  // It touches nothing of the instance's that death takes away, until it has looked whether that has come.
    kRunning,
    kWaiting,  // In a system call.
  };

  GuestThread(translator::Machine& machine, const ThreadFacts& given_facts, bool is_started_by_library);

  // From any thread. Makes it leave guest code, and ends any system call that it waits in. One that it is just about to
  // make needs `wake` later, for as long as `is_interrupted` holds.
  void interrupt();
  void wake();

  static std::int64_t seconds();  // By the monotonic clock.

  std::atomic<State> state = State::kOutside;
  std::atomic<bool> is_interrupted = false;
  std::atomic<std::int64_t> last_wake = -1;
  std::atomic<bool> has_left_trace = false;
  std::atomic<unsigned> calls = 0;                 // From Java, in progress.
  std::atomic<std::int64_t> request_deadline = 0;  // Zero if it is in no request.
  unsigned requests = 0;                           // In progress.
  unsigned depth = 0;                              // Entries into the guest.
  Word stack = 0;                                  // The guest uses nothing below this.
  bool has_written_errors = false;                 // To standard error, since its last call began.
  bool is_approving = false;
  bool checks_for_exceptions = false;  // See abi/translated_shortcuts.h.

  const bool is_librarys;  // Otherwise the host's thread is the JVM's, which the guest may not change.
  const pid_t host_id;
  clockid_t clock = 0;  // Of its processor time.
  ThreadFacts facts;
  std::optional<std::array<char, 16>> name;  // What the library has named a thread of the JVM.
  translator::ThreadStart parked;            // Where it goes on once its thread of the JVM has ended.
  translator::Thread processor;
};

// While one lives, the thread runs guest code for the host, perhaps outside any call that has a time limit. The watcher
// ends the instance if that takes too long.
class TimedRequest {
 public:
  explicit TimedRequest(GuestThread& thread);
  TimedRequest(const TimedRequest&) = delete;
  TimedRequest& operator=(const TimedRequest&) = delete;
  ~TimedRequest();

 private:
  GuestThread& thread_;
};

// Thread-safe.
class GuestThreads {
 public:
  // For the calling thread. Throws SetupError.
  GuestThread& add(translator::Machine& machine, const ThreadFacts& facts, bool is_started_by_library);

  // On that thread. Gives its facts. Unless they are handed over, its channel is free again.
  ThreadFacts remove(GuestThread& thread, bool is_handed_over);

  // The number of the thread's channel, which it is given if need be. Zero if none is free.
  std::uint32_t channel_of(GuestThread& thread);

  // With a lock held.
  void for_each(const std::function<void(GuestThread&)>& action);
  bool with_thread(GuestInteger<pid_t> id, const std::function<void(GuestThread&)>& action);

  [[nodiscard]] std::size_t count();

  // Of the threads that the library has started, live and ended.
  [[nodiscard]] std::uint64_t processor_nanoseconds();

 private:
  std::mutex mutex_;
  std::list<GuestThread> threads_;
  std::vector<std::uint32_t> free_channels_;
  std::uint32_t last_channel_ = 0;
  std::uint64_t nanoseconds_of_ended_ = 0;
};

}  // namespace cheri_jni::binary::translated
