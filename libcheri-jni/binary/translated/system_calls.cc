// Decides who serves a system call of a translated sandbox: the guest's runtime, this folder, or the broker.
#include <sched.h>
#include <sys/socket.h>

#include <future>

#include "libcheri-jni/binary/translated/guest_run.h"
#include "libcheri-jni/binary/translated/host_threads.h"
#include "libcheri-jni/binary/translated/thread_calls.h"
#include "libcheri-jni/system/core/cancellation.h"
#include "libcheri-jni/system/refusals.h"

namespace cheri_jni::binary::translated {
namespace {

using enum GuestThread::State;

// For a call that has failed with EPIPE.
bool raises_pipe_signal(const arch::SystemCall& call) {
  const bool has_flags = call.number == SYS_sendto || call.number == SYS_sendmsg || call.number == SYS_sendmmsg;
  return !has_flags || (call.words[call.number == SYS_sendmsg ? 2 : 3] & MSG_NOSIGNAL) == 0;
}

}  // namespace

// The embedder, as the broker sees it. Nothing is lent in place, so it need not hear of waits.
class GuestRun::BrokerHost final : public Host {
 public:
  explicit BrokerHost(GuestRun& run)
      : run_(run),
        interruption_(std::exchange(system_calls::interruption, &run.thread_.is_interrupted)),
        was_in_system_call_(std::exchange(run.is_in_system_call_, true)) {
    run.direct_bytes_ = 0;
  }
  BrokerHost(const BrokerHost&) = delete;
  BrokerHost& operator=(const BrokerHost&) = delete;
  ~BrokerHost() override {
    system_calls::interruption = interruption_;
    run_.is_in_system_call_ = was_in_system_call_;
  }

  void begin(Guest& /*guest*/) override {}
  void end(Guest& /*guest*/) noexcept override {}
  Word serve(Guest& /*guest*/, Word /*operation*/, const HostArguments& /*arguments*/) override {
    throw broken_protocol("a system call is no host call");
  }

  // Each step of a long transfer comes by here. One that may bring in many pages keeps the watcher awake.
  void before_wait(Guest& /*guest*/) override {
    constexpr std::size_t kFewBytes = 1 << 20;
    const std::uint32_t must_stop = run_.failure_ == nullptr ? Session::kEnded : Session::kKilled;
    system_calls::require(run_.thread_.state == kOutside || (run_.session_.attention() & must_stop) == 0, EINTR);
    set_state(run_.direct_bytes_ > kFewBytes ? kRunning : kWaiting);
  }
  void after_wait(Guest& /*guest*/) override { set_state(kRunning); }

  bool wants_requests() override {
    return run_.host_ != nullptr ? run_.host_->wants_requests() : run_.session_.owner().wants_requests();
  }

  // Java may take for ever. The instance can die meanwhile, but the broker has to outlive this call.
  bool permits(const Request& request) override {
    GuestThread& thread = run_.thread_;
    const GuestThread::State state = thread.state;
    const bool had_ended = run_.session_.has_ended();
    broker_ = run_.session_.keep_broker();
    bool is_permitted = false;
    const auto ask = [&](Host& host) { is_permitted = host.permits(request); };
    thread.state = kOutside;
    thread.is_approving = true;
    system_calls::interruption = interruption_;
    if (Host* host = run_.host_) {
      host->before_wait(run_);
      ask(*host);
      host->after_wait(run_);
    } else {
      ask_owner(run_.session_.owner(), ask);
    }
    system_calls::interruption = &thread.is_interrupted;
    thread.is_approving = false;
    thread.state = state;
    if (!had_ended) {
      run_.session_.throw_if_ended();
    }
    return is_permitted;
  }

 private:
  void set_state(GuestThread::State state) {
    if (run_.thread_.state.load(std::memory_order_relaxed) != kOutside) {
      run_.thread_.state.store(state, std::memory_order_relaxed);
    }
  }

  // This thread may be in the middle of a JNI function, so another one asks.
  static void ask_owner(Owner& owner, const std::function<void(Host&)>& ask) {
    std::async(std::launch::async, [&] { owner.adopt_thread(ask); }).get();
  }

  GuestRun& run_;
  const std::atomic<bool>* const interruption_;
  const bool was_in_system_call_;
  std::shared_ptr<Broker> broker_;
};

std::int64_t GuestRun::with_broker(const GuestCall::Action& action) {
  BrokerHost host(*this);
  return session_.broker()->with_caller(*this, host, action);
}

void GuestRun::write_after_death(Word address, Word size) {
  BrokerHost host(*this);
  session_.broker()->call(*this, host, SYS_write, {STDOUT_FILENO, address, size});
}

// The guest gains nothing by this: whatever it goes on to ask for is checked like any other call.
bool GuestRun::is_handed_back(const arch::SystemCall& call) {
  const cheri_jni_entries* entries = session_.entries();
  if (entries == nullptr || call.number >= CHERI_JNI_SYSTEM_CALLS ||
      (registers.rip >= entries->untrapped_begin && registers.rip < entries->untrapped_end)) {
    return false;
  }
  const system_calls::CallArguments arguments(call.words);
  // The runtime keeps that text, to quote it if the library aborts.
  if ((call.number == SYS_write || call.number == SYS_writev) && arguments.integer(0) == STDERR_FILENO) {
    thread_.has_written_errors = true;
    return true;
  }
  return (entries->trapped[call.number / 64] >> call.number % 64 & 1) != 0 ||
         (call.number == SYS_futex && inherits_priority(arguments.integer(1)));
}

// The flags are those with which the C library starts a thread. Any other would start a process.
std::int64_t GuestRun::clone(const translator::CloneArguments& arguments) {
  constexpr Word kRequired = CLONE_FILES | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD | CLONE_VM;
  constexpr Word kOptional =
      CLONE_CHILD_CLEARTID | CLONE_CHILD_SETTID | CLONE_DETACHED | CLONE_PARENT_SETTID | CLONE_SETTLS | CLONE_SYSVSEM;
  if ((arguments.flags & ~kOptional) != kRequired) {
    system_calls::refuse("start a process", EPERM);
  }
  const auto has = [&](Word flag) { return (arguments.flags & flag) != 0; };
  NewThread child{{.id_to_clear = has(CLONE_CHILD_CLEARTID) ? arguments.child_id : 0},
                  {registers,
                   {},
                   has(CLONE_SETTLS) ? arguments.thread_pointer : thread_.processor.fs_base,
                   thread_.processor.gs_base}};
  save_vectors(child.start.vectors);
  translator::result_in(child.start.registers) = 0;
  translator::stack_in(child.start.registers) = arguments.stack;
  Window& window = session_.window();
  const auto announce = [&](pid_t id) {
    static_cast<void>(has(CLONE_PARENT_SETTID) && window.write(GuestPointer(arguments.parent_id), &id, sizeof id));
    static_cast<void>(has(CLONE_CHILD_SETTID) && window.write(GuestPointer(arguments.child_id), &id, sizeof id));
  };
  if (new_thread == nullptr || new_thread->has_value()) {
    return start_library_thread(session_, child.facts, child.start, announce);
  }
  announce(thread_.host_id);
  *new_thread = child;
  return thread_.host_id;
}

std::int64_t GuestRun::make_system_call(const arch::SystemCall& call) {
  const GuestCall made{
      call.number, system_calls::CallArguments(call.words), session_.window(), session_.threads(), thread_, *this};
  try {
    system_calls::refuse_if_fatal(call.number);
    // An old C library makes these before the runtime starts, which repeats them. So they are not worth a log line.
    if (session_.entries() == nullptr && (call.number == SYS_rt_sigaction || call.number == SYS_rt_sigprocmask)) {
      return -ENOSYS;
    }
    if (call.number == SYS_clone) {
      return clone(translator::clone_arguments(call.words));
    }
    std::optional<std::int64_t> result = serve_thread_call(made);
    result = result ? result : serve_memory_call(made, session_);
    result = result ? result : serve_runtime_file_call(made, session_);
    if (result) {
      return *result;
    }
  } catch (const system_calls::CallError& error) {
    return report_failure(session_.name(), error);
  }
  BrokerHost host(*this);
  return session_.broker()->call(*this, host, call.number, call.words);
}

bool GuestRun::serve_system_call() {
  const arch::SystemCall call = translator::system_call_in(registers);
  const auto name_call = [&](cheri_jni_signal_frame& frame) {
    frame.information.si_syscall = static_cast<int>(call.number);
  };
  if (is_handed_back(call)) {
    return send_signal(SIGSYS, CHERI_JNI_IN_SYSTEM_CALL, name_call);
  }
  // A thread that has left its trace exits, or waits for the others on a zero. Tracing itself may wait for a lock.
  const bool waits_on_zero = call.number == SYS_futex && waits(GuestInteger<int>(call.words[1])) && call.words[2] == 0;
  if (failure_ != nullptr && (call.number == SYS_exit_group || waits_on_zero)) {
    return false;
  }
  switch (call.number) {
    case SYS_rt_sigreturn: {
      cheri_jni_signal_frame frame;
      read(GuestPointer(translator::frame_returned_from(registers)), std::as_writable_bytes(std::span(&frame, 1)));
      translator::leave_signal_handler(*this, frame);
      return true;
    }
    case SYS_exit:
      return pause(Pause::kExited);
    case CHERI_JNI_ADOPT_THREAD:
      return pause(host_ == nullptr ? Pause::kNeedsHost : Pause::kParked);
    case SYS_exit_group: {
      const Fault death = session_.explain_exit(static_cast<int>(call.words[0] & 0xff));
      has_ended_unseen_ = session_.end(death, false) == Session::Ending::kUnseen;
      failure_ = std::make_unique<Fault>(session_.cause());
      return false;
    }
    default:
      break;
  }
  const std::int64_t result = make_system_call(call);
  translator::result_in(registers) = static_cast<Word>(result);
  if (!arrive()) {
    return false;
  }
  if (result == -EPIPE && failure_ == nullptr && raises_pipe_signal(call)) {
    return send_signal(SIGPIPE, SI_USER);
  }
  // The guest's runtime decides whether the call is made again.
  const bool was_interrupted = result == -EINTR && failure_ == nullptr && thread_.is_interrupted.exchange(false);
  return !was_interrupted || send_signal(0, CHERI_JNI_IN_SYSTEM_CALL, name_call);
}

}  // namespace cheri_jni::binary::translated
