// The ways into a translated instance. A call takes no lock, allocates nothing and writes nothing that another thread
// uses.
#include <bit>

#include "libcheri-jni/binary/session/crash_report.h"
#include "libcheri-jni/binary/translated/fast_path.h"
#include "libcheri-jni/binary/translated/guest_run.h"
#include "libcheri-jni/binary/translated/host_threads.h"

namespace cheri_jni::binary::translated {
namespace {

// Whoever ends the instance pays for the ordering. So an ending is thrown by a call, or else is kUnseen.
class CountedCall {
 public:
  explicit CountedCall(GuestThread& thread, int uncounted = 1) : thread_(thread) { change(uncounted); }
  CountedCall(const CountedCall&) = delete;
  CountedCall& operator=(const CountedCall&) = delete;
  ~CountedCall() { change(-1); }

 private:
  void change(int by) {
    thread_.calls.store(thread_.calls.load(std::memory_order_relaxed) + by, std::memory_order_relaxed);
    light_fence();
  }

  GuestThread& thread_;
};

Fault called_while_approving() {
  return {Reason::kAccessDenied, "Java called the sandbox while it was deciding on one of its system calls"};
}

// In a handler. Waits a moment for the death, after which the instance's file locks are free.
[[noreturn, gnu::noinline]] void fail_call(Session& session, GuestRun& run, Host* host) {
  const Fault fault = current_fault();
  session.end_for(fault, false);
  if (host != nullptr) {
    host->end(run);
  }
  session.await_death(std::chrono::seconds(1));
  throw Fault(fault);
}

// Runs `exchange` between the host's `begin` and `end`.
template <typename Exchange>
auto enter(Session& session, GuestThread& thread, Host* host, const Exchange& exchange) {
  GuestRun run(session, thread, host);
  decltype(exchange(run)) result{};
  {
    const CountedCall call(thread);
    session.throw_if_ended();
    try {
      if (host != nullptr && !host->is_idle) {
        host->begin(run);
      }
      if (thread.is_approving) [[unlikely]] {
        throw called_while_approving();
      }
      if (session.needs_syncing()) [[unlikely]] {
        session.sync_to_guest();
      }
      result = exchange(run);
      session.buffers().sync_to_host();
    } catch (const std::exception&) {
      fail_call(session, run, host);
    }
    if (host != nullptr && !host->is_idle) {
      host->end(run);
    }
  }
  session.throw_if_ended();
  return result;
}

// The runtime then knows when the call starts, and forgets what earlier ones wrote to standard error.
[[gnu::noinline]] abi::Result call_through_runtime(Session& session, GuestThread& thread, Word function,
                                                   const abi::Arguments& arguments, Host& host) {
  thread.has_written_errors = false;
  return enter(session, thread, &host, [&](GuestRun& run) {
    const Shared<cheri_jni_channel> channel = run.channel();
    const auto words = channel.member(&cheri_jni_channel::words);
    words.bytes().copy_from(std::as_bytes(std::span<const Word>(write_call(channel, function, arguments))));
    run.serve(CHERI_JNI_CALL);
    return abi::Result{words[0].load().unchecked(), std::bit_cast<double>(words[1].load().unchecked())};
  });
}

Session* session_of(Instance& instance) {
  BorrowedBuffers* buffers = instance.borrowed_buffers();
  return buffers != nullptr ? dynamic_cast<Session*>(&buffers->instance()) : nullptr;
}

}  // namespace

bool is_translated(Instance& instance) { return session_of(instance) != nullptr; }

bool open_fast_path(FastPath& path, Instance& instance, Host& host, std::uint64_t& is_open) {
  Session* session = session_of(instance);
  if (session == nullptr || last_thread.session != session->identity()) {
    return false;
  }
  GuestThread& thread = *last_thread.thread;
  if (thread.depth != 0 || thread.calls != 0 || thread.has_written_errors || session->needs_syncing()) {
    return false;
  }
  if (path.session_identity != session->identity() || path.thread != &thread || path.host != &host) {
    path.kept = std::make_shared<GuestRun>(*session, thread, &host);
    path.thread = &thread;
    path.attention = &session->attention_word();
    path.has_shadow_copies = &session->buffers().has_any_flag();
    path.has_lost_file = &session->has_lost_file_flag();
    path.session = session;
    path.session_identity = session->identity();
    path.host = &host;
  }
  path.run = &path.kept->keep_for_fast_path();
  path.thread_stack = thread.stack;
  path.stack = GuestRun::stack_for_call(thread, 0);
  fast_path_is_open = &is_open;
  return true;
}

// The rest of `enter`. The call may have stopped counting itself already.
bool leave_fast_path(FastPath& path) {
  Session& session = *path.session;
  GuestThread& thread = *path.thread;
  GuestRun& run = *path.kept;
  {
    const CountedCall call(thread, thread.calls == 0 ? 1 : 0);
    try {
      run.end_fast_call(std::exchange(path.has_returned, true), path.thread_stack);
      session.buffers().sync_to_host();
    } catch (const std::exception&) {
      fail_call(session, run, path.host);
    }
    path.host->end(run);
  }
  session.throw_if_ended();
  return !thread.has_written_errors;
}

abi::Result Session::call_function(Word function, const abi::Arguments& arguments, Host& host) {
  GuestThread& thread = own_thread(*this);
  if (thread.has_written_errors) [[unlikely]] {
    return call_through_runtime(*this, thread, function, arguments, host);
  }
  return enter(*this, thread, &host, [&](GuestRun& run) { return run.call_function(function, arguments); });
}

GuestInteger<Word> Session::run_request(cheri_jni_message request, std::string& text, Host* host) {
  GuestThread& thread = own_thread(*this);
  std::optional<TimedRequest> timed;
  if (host == nullptr) {
    timed.emplace(thread);
  }
  return GuestInteger<Word>(enter(*this, thread, host, [&](GuestRun& run) {
    const Shared<cheri_jni_channel> channel = run.channel();
    write_text(channel, text);
    run.serve(request);
    text = read_text(channel);
    return channel.member(&cheri_jni_channel::words)[0].load().unchecked();
  }));
}

void Session::visit_guest(const std::function<void(BinaryGuest&)>& action) {
  throw_if_ended();
  GuestThread& thread = own_thread(*this);
  if (thread.is_approving) {
    Fault fault = called_while_approving();
    fault.spare_instance();
    throw Fault(fault);
  }
  GuestRun run(*this, thread, nullptr);
  run.accept_only_exact_addresses();
  action(run);
}

}  // namespace cheri_jni::binary::translated
