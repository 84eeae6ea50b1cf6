#include "libcheri-jni/binary/translated/guest_run.h"

#include <bit>

#include "libcheri-jni/abi/operations.h"
#include "libcheri-jni/abi/translated_shortcuts.h"
#include "libcheri-jni/binary/session/crash_report.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary::translated {
namespace {

using enum GuestThread::State;
using translator::result_in;
using translator::stack_in;

// An honest runtime is asked nothing while it serves a request, but for what one system call can lead to.
constexpr unsigned kDeepestRequest = 3;

}  // namespace

// The thread is in the guest, or serving it. Afterwards it is as it was.
class GuestRun::Inside {
 public:
  explicit Inside(GuestRun& run)
      : thread_(run.thread_), stack_(thread_.stack), state_(thread_.state.load(std::memory_order_relaxed)) {
    thread_.state.store(kRunning, std::memory_order_relaxed);
    light_fence();
    if (run.session_.attention() != 0) [[unlikely]] {
      look_up(run.session_);
    }
    ++thread_.depth;
  }
  // Takes over from native_entry.S, which may have left already.
  Inside(GuestRun& run, Word stack) : thread_(run.thread_), stack_(stack), state_(kOutside) { thread_.depth = 1; }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
  ~Inside() {
    --thread_.depth;
    thread_.stack = stack_;
    thread_.state.store(state_, std::memory_order_release);
  }

 private:
  [[gnu::noinline]] void look_up(Session& session) {
    session.rouse_watcher();
    if (session.has_ended()) {
      thread_.state = state_;
      session.throw_if_ended();
    }
  }

  GuestThread& thread_;
  const Word stack_;
  const GuestThread::State state_;
};

[[gnu::always_inline]] abi::Result GuestRun::call_function(Word function, const abi::Arguments& arguments) {
  const Inside inside(*this);
  const std::size_t size = arguments.stack_words * sizeof(Word);
  const Word stack = stack_for_call(thread_, size);
  if (size != 0 && !session_.window().write(GuestPointer(stack), arguments.stack, size)) [[unlikely]] {
    throw Fault(Reason::kStackOverflow, text("stack overflow; the limit is ", session_.limits().stack, " bytes"));
  }
  if (!call(function, arguments.integers, arguments.floats, stack) || failure_ != nullptr) [[unlikely]] {
    throw_failure();
  }
  return {result_in(registers), std::bit_cast<double>(float_result())};
}

translator::RunState& GuestRun::keep_for_fast_path() {
  escaped = &escaped_;
  has_left = false;
  return *this;
}

void GuestRun::end_fast_call(bool has_returned, Word stack) {
  const Inside inside(*this, stack);
  has_left = false;
  if (escaped_ != nullptr) [[unlikely]] {
    std::rethrow_exception(std::exchange(escaped_, nullptr));
  }
  if (!has_returned || failure_ != nullptr) [[unlikely]] {
    throw_failure();
  }
}

Shared<cheri_jni_channel> GuestRun::channel() {
  const std::uint32_t number = session_.threads().channel_of(thread_);
  if (number == 0) {
    throw Fault(Reason::kLimitExceeded, "too many threads need the sandbox's runtime at once");
  }
  return session_.region()->header(&cheri_jni_shared::channels)[number];
}

GuestInteger<std::uint8_t> GuestRun::serve(cheri_jni_message request) {
  const cheri_jni_entries* entries = session_.entries();
  if (entries == nullptr) {
    throw broken_protocol("its runtime has not started");
  }
  return GuestInteger<std::uint8_t>(
      call_function(entries->serve, {{request, thread_.facts.channel}, {}, nullptr, 0}).integer);
}

GuestInteger<Word> GuestRun::request(cheri_jni_message kind, const Words& words) {
  if (thread_.requests == kDeepestRequest) {
    throw broken_protocol("it answers each request with another");
  }
  const TimedRequest timed(thread_);
  const auto shared = channel().member(&cheri_jni_channel::words);
  shared.bytes().copy_from(std::as_bytes(std::span(words)));
  GuestRun(session_, thread_, nullptr).serve(kind);
  return shared[0].load();
}

GuestRun::Pause GuestRun::run_thread(translator::ThreadStart& start, Pause expected) {
  const Inside inside(*this);
  expected_ = expected;
  registers = start.registers;
  load_vectors(start.vectors);
  thread_.processor.fs_base = start.fs_base;
  thread_.processor.gs_base = start.gs_base;
  if (resume() || pause_ == Pause::kNone || failure_ != nullptr) {
    throw_failure();
  }
  start = {registers, {}, thread_.processor.fs_base, thread_.processor.gs_base};
  if (pause_ == Pause::kNeedsHost) {
    save_vectors(start.vectors);
  }
  return pause_;
}

bool GuestRun::pause(Pause reason) {
  if (reason != expected_ && (reason != Pause::kNeedsHost || expected_ != Pause::kExited)) {
    throw reason == Pause::kExited ? Fault(Reason::kExit, "the library ended a thread of the JVM")
                                   : broken_protocol("a thread stopped where it may not");
  }
  pause_ = reason;
  return false;
}

[[gnu::noinline]] void GuestRun::throw_failure() {
  if (failure_ == nullptr) {
    has_ended_unseen_ = session_.end_for(broken_protocol("a thread returned to nowhere"), false);
    session_.throw_if_ended();
  }
  if (is_tracing_) {
    failure_->set_frames(take_frames(channel().member(&cheri_jni_channel::trace)));
  }
  throw Fault(*failure_);
}

// Ends the instance, if nothing has yet. The guest gets to say where this thread was, unless that is known.
[[gnu::noinline]] bool GuestRun::stop(const Fault& fault) {
  if (failure_ != nullptr) {
    return false;
  }
  thread_.state = kRunning;
  failure_ = std::make_unique<Fault>(fault);
  const bool runs_library = std::exchange(host_, nullptr) != nullptr || expected_ == Pause::kExited;
  has_ended_unseen_ = session_.end_for(fault, runs_library);
  // Nobody would see the trace of a library's thread that only happened to be there.
  is_tracing_ = runs_library && (thread_.calls != 0 || has_ended_unseen_) && fault.frames().empty() &&
                (session_.attention() & Session::kKilled) == 0 && !thread_.has_left_trace.exchange(true) &&
                session_.threads().channel_of(thread_) != 0;
  load_vectors({});  // After a host call, they hold whatever was on the host's stack.
  return is_tracing_ && send_signal(SIGSYS, SI_USER);
}

[[gnu::noinline]] bool GuestRun::attend() {
  const std::uint32_t attention = session_.attention();
  if ((attention & Session::kDormant) != 0) {
    session_.rouse_watcher();
  }
  if ((attention & Session::kEnded) == 0) {
    return true;
  }
  return failure_ != nullptr ? (attention & Session::kKilled) == 0 : stop(session_.cause());
}

template <typename Action>
bool GuestRun::or_stop(const Action& action) {
  thread_.stack = stack_in(registers);
  try {
    return action();
  } catch (const std::exception&) {
    return stop(current_fault());
  }
}

bool GuestRun::host_call() {
  return or_stop([&] {
    const Word operation = translator::operation_in(registers);
    if (operation < CHERI_JNI_FIRST_EMBEDDER_OPERATION || host_ == nullptr) [[unlikely]] {
      return serve_runtime_call();
    }
    session_.buffers().sync_to_host();
    thread_.state.store(kOutside, std::memory_order_release);
    result_in(registers) = host_->serve(*this, operation, translator::host_arguments_in(registers));
    if (operation == CHERI_JNI_EXCEPTION_CHECK || operation == CHERI_JNI_EXCEPTION_OCCURRED) [[unlikely]] {
      thread_.checks_for_exceptions = true;
    }
    translator::second_result_in(registers) = Word{thread_.checks_for_exceptions && host_->is_settled()};
    if (session_.needs_syncing()) [[unlikely]] {
      session_.throw_if_ended();
      session_.sync_to_guest();
    }
    return arrive();
  });
}

bool GuestRun::system_call() {
  return or_stop([&] { return serve_system_call(); });
}

bool GuestRun::fault(const translator::Fault& fault) {
  return or_stop([&] {
    if (!fault.refused.empty()) {
      session_.note_refusal(text("`", fault.refused, "` at ", hexadecimal(registers.rip)));
    }
    const bool is_fetch = fault.address == registers.rip;
    return send_signal(fault.signal, fault.code, [&](cheri_jni_signal_frame& frame) {
      frame.information.si_addr = std::bit_cast<void*>(fault.address);
      translator::describe_access(frame, fault.was_write, is_fetch);
    });
  });
}

bool GuestRun::interrupted() {
  return or_stop([&] {
    const bool is_wanted = thread_.is_interrupted.exchange(false);
    return arrive() && (!is_wanted || failure_ != nullptr || send_signal(0, 0));
  });
}

// Has the guest go on in its runtime's handler. A frame that does not fit ends the instance, as it would a process.
bool GuestRun::send_signal(int signal, int code, const std::function<void(cheri_jni_signal_frame&)>& describe) {
  const cheri_jni_entries* entries = session_.entries();
  if (entries == nullptr) {
    return stop(
        {Reason::kCrash, text("its runtime could not start: signal ", signal, " at ", hexadecimal(registers.rip))});
  }
  const ThreadFacts& facts = thread_.facts;
  const int stack_flags = facts.signal_stack_flags(stack_in(registers));
  const Word address =
      translator::frame_below(stack_flags == 0 ? facts.signal_stack + facts.signal_stack_size : stack_in(registers));
  cheri_jni_signal_frame frame;
  std::memset(&frame, 0, sizeof frame);
  frame.return_address = entries->signal_return;
  frame.context.uc_stack.ss_sp = std::bit_cast<void*>(facts.signal_stack);
  frame.context.uc_stack.ss_flags = stack_flags;
  frame.context.uc_stack.ss_size = facts.signal_stack_size;
  frame.information.si_signo = signal;
  frame.information.si_code = code;
  if (describe) {
    describe(frame);
  }
  translator::enter_signal_handler(*this, frame, address, entries->on_signal);
  const bool fits = stack_flags == SS_DISABLE || facts.signal_stack_flags(address) == SS_ONSTACK;
  return (fits && session_.window().write(GuestPointer(address), &frame, sizeof frame)) ||
         stop({Reason::kStackOverflow, "SIGSEGV: stack overflow, with no room left for a signal handler"});
}

Word GuestRun::interrupt(GuestInteger<pid_t> id) {
  session_.threads().with_thread(id, [&](GuestThread& target) {
    target.interrupt();
    if (target.state == kOutside && !target.is_librarys) {
      system_calls::log_once(session_.name(),
                             "sent a signal to a thread of the JVM that is running Java code. The "
                             "handler will run when that thread is next in the library.");
    }
  });
  if (id != thread_.facts.id) {
    session_.rouse_watcher();
  }
  return 0;
}

bool GuestRun::serve_runtime_call() {
  const Word operation = translator::operation_in(registers);
  const HostArguments words = translator::host_arguments_in(registers);
  Word& result = result_in(registers);
  const auto load = [&]<typename T>(T value) {
    read(GuestPointer(words[0]), std::as_writable_bytes(std::span(&value, 1)));
    return value;
  };
  switch (operation) {
    case CHERI_JNI_INSTALL:
      session_.install(load(cheri_jni_entries{}));
      write(GuestPointer(words[1]), std::as_bytes(std::span(&session_.region()->layout(), 1)));
      break;
    case CHERI_JNI_PARK:
      return pause(Pause::kParked);
    case CHERI_JNI_OWN_CHANNEL:
      result = session_.threads().channel_of(thread_);
      break;
    case CHERI_JNI_ASK_TO_ACTIVATE: {
      const auto shared = channel().member(&cheri_jni_channel::words);
      const Words answer =
          session_.activate(GuestPointer(shared[0].load().unchecked()), shared[1].load(), shared[2].load());
      shared.bytes().copy_from(std::as_bytes(std::span(answer)));
      break;
    }
    case CHERI_JNI_ASK_ABOUT_FILE: {
      const auto request = load(cheri_jni_file_request{});
      result = static_cast<Word>(with_broker([&](system_calls::TableCaller& caller) {
        // A copy, so that the library's own close takes effect at once.
        const auto file =
            request.kind == CHERI_JNI_SHOW_FILE
                ? duplicate_of(caller.file_to_map(GuestInteger<int>(words[1]), request.writes_to_file != 0))
                : nullptr;
        return session_.ask_about_file(request, share_descriptor(file != nullptr ? file->get() : -1, file));
      }));
      break;
    }
    case CHERI_JNI_SEND_EVENT:
      words[0] == CHERI_JNI_EVENT_DYING ? session_.expect_death() : session_.log_notices();
      break;
    case CHERI_JNI_WIDEN:
      session_.widen();
      break;
    case CHERI_JNI_CALL_DEPTH:
      result = thread_.depth;
      break;
    case CHERI_JNI_ENDING_THREADS:
      result = session_.ending_threads;
      break;
    case CHERI_JNI_FIND_THREAD:
      result = Word{session_.threads().with_thread(GuestInteger<pid_t>(words[0]), [](GuestThread&) {})};
      break;
    case CHERI_JNI_INTERRUPT:
      result = interrupt(GuestInteger<pid_t>(words[0]));
      break;
    default:
      if (operation < CHERI_JNI_FIRST_EMBEDDER_OPERATION || expected_ != Pause::kExited || failure_ != nullptr ||
          session_.entries() == nullptr) {
        throw broken_protocol(text("it cannot make host call ", operation, " here"));
      }
      registers.rip = session_.entries()->unadopted;
  }
  return arrive();
}

// The window's pages have the guest's own protections, so a copy through it does just what the guest could.
void GuestRun::read(GuestPointer from, std::span<std::byte> to) {
  if (!to.empty() && ((is_exact_ && !session_.window().is_mapped(from)) ||
                      !session_.window().read(from, to.data(), to.size()))) [[unlikely]] {
    copy_slowly(from, to.size(), false, [&] { BinaryGuest::read(from, to); });
  }
}

void GuestRun::write(GuestPointer to, std::span<const std::byte> from) {
  if (!from.empty() && ((is_exact_ && !session_.window().is_mapped(to)) ||
                        !session_.window().write(to, from.data(), from.size()))) [[unlikely]] {
    copy_slowly(to, from.size(), true, [&] { BinaryGuest::write(to, from); });
  }
}

// Only the guest can activate a loan. Anything else is a bad address, and the first bad page is looked for.
void GuestRun::copy_slowly(GuestPointer address, std::size_t size, bool is_write,
                           const std::function<void()>& through_guest) {
  const SharedRegion& region = *session_.region();
  try {
    if (cheri_jni_is_shadow(address.unchecked()) && session_.window().is_mapped(address)) {
      through_guest();
      return;
    }
    system_calls::require(!is_in_system_call_, EFAULT);
    session_.throw_if_ended();
    Word bad = address.unchecked();
    while (session_.window().allows(GuestPointer(bad), is_write) &&
           round_down(bad, CHERI_JNI_PAGE) + CHERI_JNI_PAGE - address.unchecked() < size) {
      bad = round_down(bad, CHERI_JNI_PAGE) + CHERI_JNI_PAGE;
    }
    throw explain_access(GuestPointer(bad), is_write, region, session_.loans(), Reason::kOutOfBounds);
  } catch (const Fault& fault) {
    system_calls::require(!is_in_system_call_ || !is_bad_access(fault) || session_.has_ended(), EFAULT);
    throw;
  }
}

std::byte* GuestRun::direct(GuestPointer start, std::size_t size, bool /*writes*/) {
  direct_bytes_ += std::min<std::size_t>(size, CHERI_JNI_SPAN);
  return cheri_jni_is_shadow(start.unchecked()) ? nullptr : session_.window().find(start, size);
}

}  // namespace cheri_jni::binary::translated
