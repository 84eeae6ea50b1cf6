#include "libcheri-jni/binary/translated/host_threads.h"

#include <pthread.h>
#include <sys/resource.h>

#include <future>
#include <unordered_map>

#include "libcheri-jni/binary/region/mapping_budget.h"
#include "libcheri-jni/binary/translated/guest_run.h"
#include "libcheri-jni/binary/translated/thread_calls.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary::translated {

constinit thread_local LastThread last_thread;
constinit thread_local std::uint64_t* fast_path_is_open = nullptr;

namespace {

using enum GuestRun::Pause;
using system_calls::refuse;

std::shared_ptr<Session> shared(Session& session) {
  return std::static_pointer_cast<Session>(session.shared_from_this());
}

// One thread's counterparts, by their session's identity. It hangs on a POSIX key rather than in a thread_local object,
// as other destructors may still call a sandbox while the thread ends.
class Counterparts {
 public:
  static Counterparts& own() {
    static const pthread_key_t key = [] {
      pthread_key_t created = 0;
      if (pthread_key_create(&created, [](void* table) { delete static_cast<Counterparts*>(table); }) != 0) {
        throw SetupError("cannot start a translated sandbox: no key for thread-specific data is left");
      }
      return created;
    }();
    auto* table = static_cast<Counterparts*>(pthread_getspecific(key));
    if (table == nullptr) {
      table = new Counterparts;
      pthread_setspecific(key, table);
    }
    return *table;
  }

  ~Counterparts() { end_all(); }

  GuestThread* find(const Session& session) {
    const auto found = threads_.find(session.identity());
    return found != threads_.end() ? found->second.thread : nullptr;
  }

  void add(Session& session, GuestThread& thread) {
    std::erase_if(threads_, [](const auto& each) { return each.second.session.expired(); });
    threads_[session.identity()] = {shared(session), &thread};
  }

  void remove(const Session& session) {
    threads_.erase(session.identity());
    last_thread = {};
  }

  void end_all();

 private:
  struct Counterpart {
    std::weak_ptr<Session> session;
    GuestThread* thread = nullptr;
  };
  std::unordered_map<std::uint64_t, Counterpart> threads_;
};

// A guest's thread, for as long as this one runs it.
class Running {
 public:
  Running(Session& session, const ThreadFacts& facts, bool is_librarys)
      : session_(session), thread_(&session.threads().add(session.window().machine(), facts, is_librarys)) {}
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    if (thread_ != nullptr) {
      session_.threads().remove(*thread_, false);
    }
  }

  GuestThread& operator*() const { return *thread_; }
  GuestThread* operator->() const { return thread_; }
  GuestThread& release() { return *std::exchange(thread_, nullptr); }

 private:
  Session& session_;
  GuestThread* thread_;
};

// Threads that libraries start are the JVM's to the kernel, and so are the five mappings that each needs. All
// sandboxes together get a share that leaves the JVM most of both.
class ThreadShare {
 public:
  explicit ThreadShare(const ThreadBudget& budget) {
    constexpr std::int64_t kMostThreads = 8192;
    rlimit limit{};
    getrlimit(RLIMIT_NPROC, &limit);
    const std::int64_t most =
        std::min({kMostThreads, mapping_limit() / 32, static_cast<std::int64_t>(limit.rlim_cur / 4)});
    if (!budget.has_room()) {
      refuse("take the last eighth of the threads that the control group's pids.max allows", EAGAIN);
    }
    if (taken++ >= most) {
      --taken;
      refuse(text("start a thread while translated sandboxes have ", most), EAGAIN);
    }
  }
  ThreadShare(const ThreadShare&) = delete;
  ThreadShare& operator=(const ThreadShare&) = delete;
  ~ThreadShare() { --taken; }

 private:
  static inline std::atomic<std::int64_t> taken = 0;
};

// Gives what is to be reported, if this thread has ended the instance.
std::optional<Fault> run_until_paused(Session& session, GuestThread& thread, translator::ThreadStart& start, Host* host,
                                      GuestRun::Pause& pause) {
  GuestRun run(session, thread, host);
  std::optional<Fault> unseen;
  pause = kExited;
  try {
    if (host != nullptr) {
      host->begin(run);
    }
    pause = run.run_thread(start, kExited);
    session.buffers().sync_to_host();
  } catch (const std::exception&) {
    if (const Fault fault = current_fault(); session.end_for(fault, false) || run.has_ended_unseen()) {
      unseen = fault;
    }
  }
  if (host != nullptr) {
    host->end(run);
  }
  return unseen;
}

void run_library_thread(Session& session, GuestThread& thread, translator::ThreadStart& start) {
  GuestRun::Pause pause = kNone;
  std::optional<Fault> unseen = run_until_paused(session, thread, start, nullptr, pause);
  while (pause == kNeedsHost) {
    try {
      session.owner().adopt_thread([&](Host& host) {
        translator::result_in(start.registers) = 0;
        unseen = run_until_paused(session, thread, start, &host, pause);
      });
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the thread is told below.
    }
    if (pause == kNeedsHost) {
      translator::result_in(start.registers) = static_cast<Word>(-EAGAIN);
      unseen = run_until_paused(session, thread, start, nullptr, pause);
    }
  }
  if (unseen) {
    session.owner().report(*unseen);
  }
}

pid_t start_thread(Session& session, const ThreadFacts& facts, const translator::ThreadStart& start,
                   const std::function<void(pid_t)>& announce, std::shared_ptr<void> while_running) {
  std::promise<pid_t> started;
  std::future<pid_t> id = started.get_future();
  auto run = [session = shared(session), facts, start = start, &announce, started = std::move(started),
              while_running = std::move(while_running),
              share = std::make_unique<ThreadShare>(session.factory().thread_budget)]() mutable {
    try {
      const Running thread(*session, facts, true);
      Counterparts::own().add(*session, *thread);
      announce(thread->facts.id);
      started.set_value(thread->facts.id);
      run_library_thread(*session, *thread, start);
      Counterparts::own().remove(*session);
      release_thread(session->window(), thread->facts);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it has not started, as the promise will say.
    }
  };
  try {
    std::thread(std::move(run)).detach();
    return id.get();
  } catch (const std::exception&) {
    throw system_calls::CallError{EAGAIN};
  }
}

// The library's destructors may take any time, and may use JNI. So they get a thread of their own.
void Counterparts::end_all() {
  last_thread = {};
  if (fast_path_is_open != nullptr) {
    *std::exchange(fast_path_is_open, nullptr) = 0;
  }
  for (const auto& [identity, counterpart] : std::exchange(threads_, {})) {
    const std::shared_ptr<Session> session = counterpart.session.lock();
    if (session == nullptr) {
      continue;
    }
    const translator::ThreadStart start = counterpart.thread->parked;
    const ThreadFacts facts = session->threads().remove(*counterpart.thread, true);
    try {
      if (!session->has_ended()) {
        ++session->ending_threads;
        start_thread(*session, facts, start, [](pid_t) {}, {nullptr, [session](void*) { --session->ending_threads; }});
      }
    } catch (const system_calls::CallError&) {
      system_calls::log_once(
          session->name(),
          "could not start a thread, so the thread-local destructors of one that has ended were not run.");
    }
  }
}

// Has the guest's first thread call pthread_create, and before that start the runtime if need be.
std::optional<GuestRun::NewThread> ask_for_thread(Session& session) {
  Session::FirstThread& first = session.first_thread;
  const std::lock_guard lock(first.mutex);
  const Running thread(session, first.facts, false);
  if (!std::exchange(first.has_run, true)) {
    GuestRun(session, *thread, nullptr).run_thread(first.start, kParked);
  }
  const cheri_jni_entries* entries = session.entries();
  if (entries == nullptr) {
    session.throw_if_ended();
    throw broken_protocol("its runtime has not started");
  }
  const TimedRequest timed(*thread);
  thread->processor.fs_base = first.start.fs_base;
  thread->stack = translator::stack_in(first.start.registers);
  std::optional<GuestRun::NewThread> made;
  GuestRun run(session, *thread, nullptr);
  run.new_thread = &made;
  run.call_function(entries->start_thread, {});
  first.facts = thread->facts;
  thread->facts.channel = 0;  // It stays the first thread's.
  return made;
}

GuestThread& start_counterpart(Session& session) {
  std::optional<GuestRun::NewThread> made = ask_for_thread(session);
  if (!made) {
    Fault fault(Reason::kLimitExceeded,
                "cannot take a call from one more thread: the sandbox cannot start one for it. Use fewer threads");
    fault.spare_instance();
    fault.mark_as_shortage();
    throw Fault(fault);
  }
  Running thread(session, made->facts, false);
  const TimedRequest timed(*thread);
  GuestRun(session, *thread, nullptr).run_thread(made->start, kParked);
  thread->parked = made->start;
  thread->stack = translator::stack_in(made->start.registers);
  Counterparts::own().add(session, *thread);
  return thread.release();
}

}  // namespace

GuestThread& find_own_thread(Session& session) {
  GuestThread* thread = Counterparts::own().find(session);
  try {
    session.throw_if_ended();
    thread = thread != nullptr ? thread : &start_counterpart(session);
  } catch (const std::exception&) {
    const Fault fault = current_fault();
    if (fault.ends_instance()) {
      session.end_for(fault, false);
    }
    throw Fault(fault);
  }
  last_thread = {session.identity(), thread};
  return *thread;
}

void end_own_threads() { Counterparts::own().end_all(); }

pid_t start_library_thread(Session& session, const ThreadFacts& facts, const translator::ThreadStart& start,
                           const std::function<void(pid_t)>& announce) {
  return start_thread(session, facts, start, announce, nullptr);
}

}  // namespace cheri_jni::binary::translated
