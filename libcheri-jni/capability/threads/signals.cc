#include "libcheri-jni/capability/threads/signals.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <ctime>

#include "libcheri-jni/capability/image/image.h"
#include "libcheri-jni/capability/threads/thread.h"
#include "libcheri-jni/support/c_library.h"
#include "libcheri-jni/support/fault_signals.h"
#include "libcheri-jni/support/fence.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability {
namespace {

// The calling thread, if it is in sandbox state (see gates.S). A signal can land anywhere, even inside a sanitizer's
// own run-time library, so until this has answered we touch nothing that is instrumented.
[[clang::disable_sanitizer_instrumentation]] Thread* thread_in_sandbox() {
  Thread* thread = Thread::current_if_any();
  if (thread == nullptr) {
    return nullptr;
  }
  const Place place = arch::peek(reinterpret_cast<std::uintptr_t>(&thread->presence.place));
  return place != 0 && (place & Presence::kMark) == 0 ? thread : nullptr;
}

// The C library's string routines lie together and call nothing, and each is a few kilobytes at most.
bool is_near_routine(const abi::ThreadBlock& block, std::uintptr_t instruction) {
  constexpr std::uintptr_t kMostDistance = 8192;
  const auto is_near = [instruction](auto* routine) {
    return instruction - reinterpret_cast<std::uintptr_t>(routine) + kMostDistance < 2 * kMostDistance;
  };
  return is_near(block.move_memory) || is_near(block.set_memory) || is_near(block.compare_memory) ||
         is_near(block.find_byte);
}

// Where a thread in sandbox state is. Nothing if it may be in someone else's signal handler, such as a profiler's,
// whose frames are not ours to abandon.
std::optional<arch::Registers> locate(const Thread& thread, const ucontext_t& context) {
  const auto is_ours = [&image = thread.call->image](const arch::Registers& place) {
    return image.holds_code(place.instruction) || arch::is_in_gates(place.instruction);
  };
  const arch::Registers registers = arch::registers_of(context);
  if (is_ours(registers)) {
    return registers;
  }
  if (is_near_routine(thread.block, registers.instruction)) {
    if (const arch::Registers caller = arch::caller_of_leaf(registers); is_ours(caller)) {
      return caller;
    }
  }
  return std::nullopt;
}

// Has the kernel send the signal again shortly. These are bare system calls, which are safe in a handler.
void interrupt_later(Thread& thread) {
  if (thread.retry_timer < 0) {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = Thread::interrupt_signal;
    event._sigev_un._tid = thread.kernel_id;
    syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &thread.retry_timer);
  }
  constexpr itimerspec kSoon = {.it_interval = {}, .it_value = {.tv_sec = 0, .tv_nsec = 200'000}};
  syscall(SYS_timer_settime, thread.retry_timer, 0, &kSoon, nullptr);
}

// The kernel has saved every register on this stack, above our frame, so a scan finds them with the sandbox's frames.
void pause_for_scan(Thread& thread) {
  CallState& call = *thread.call;
  const Place place = place_of(*call.stop_flags);
  const std::uintptr_t exit_stack =
      call.exit_stack.exchange(reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)));
  const std::uintptr_t data_stack_top = call.data_stack_top.exchange(thread.block.data_stack_limit);
  while ((*call.stop_flags & kScanning) != 0) {
    thread.presence.update(place | Presence::kMark);
    wait_while_scanning(*call.stop_flags);
    thread.presence.update(place);
  }
  call.exit_stack = exit_stack;
  call.data_stack_top = data_stack_top;
}

void abandon_on_return(Thread& thread, ucontext_t& context, const Interruption& interruption) {
  thread.call->interruption = interruption;
  thread.presence.leave();
  arch::resume_at(context, arch::cheri_jni_interrupted_gate);
}

[[gnu::noinline]] void obey_stop_flags(Thread& thread, ucontext_t& context) {
  if (*thread.call->stop_flags == 0) {
    return;
  }
  const int saved_error = errno;
  if (const std::optional<arch::Registers> registers = locate(thread, context)) {
    pause_for_scan(thread);
    if ((*thread.call->stop_flags & kEnded) != 0) {
      abandon_on_return(thread, context, {*registers, {}});
    }
  } else {
    interrupt_later(thread);
  }
  errno = saved_error;
}

[[clang::disable_sanitizer_instrumentation]] void on_interrupt(int /*signal*/, siginfo_t* /*details*/, void* context) {
  if (Thread* thread = thread_in_sandbox()) {
    obey_stop_flags(*thread, *static_cast<ucontext_t*>(context));
  }
}

[[gnu::noinline]] bool abandon_copy(Thread& thread, const siginfo_t& details, ucontext_t& context) {
  if (!is_near_routine(thread.block, arch::registers_of(context).instruction)) {
    return false;
  }
  thread.copy_signal = {details.si_signo, details.si_code};
  arch::resume_at(context, arch::cheri_jni_failed_copy_gate);
  return true;
}

[[gnu::noinline]] bool abandon_call(Thread& thread, const siginfo_t& details, ucontext_t& context) {
  std::optional<arch::Registers> registers = locate(thread, context);
  // Someone else's handler may fault on purpose, but never by going to where there is no code.
  if (const arch::Registers place = arch::registers_of(context);
      !registers && details.si_signo == SIGSEGV &&
      place.instruction == reinterpret_cast<std::uintptr_t>(details.si_addr)) {
    registers = arch::caller_of_leaf(place);
  }
  if (registers) {
    abandon_on_return(thread, context, {*registers, {details.si_signo, details.si_code}});
  }
  return registers.has_value();
}

// Checked code raises no signal, except on a mapped file that has shrunk. For the rest, this is the backstop.
[[clang::disable_sanitizer_instrumentation]] bool recover_from_fault(siginfo_t& details, ucontext_t& context) {
  if (Thread* thread = thread_in_sandbox()) {
    return abandon_call(*thread, details, context);
  }
  Thread* thread = Thread::current_if_any();
  return thread != nullptr && thread->copy_stack != 0 && abandon_copy(*thread, details, context);
}

}  // namespace

void install_signal_handlers() {
  [[maybe_unused]] static const bool installed = [] {
    struct sigaction action{};
    action.sa_sigaction = on_interrupt;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    if (CLibrary::get().set_signal_action(Thread::interrupt_signal, &action, nullptr) != 0) {
      throw SetupError(text("cannot handle signal ", Thread::interrupt_signal, ": ", error_text(errno)));
    }
    for (const int signal : kFaultSignals) {
      set_recovery(signal, Recoverer::kCapabilityCode, recover_from_fault);
    }
    return true;
  }();
}

void stop_threads(StopFlags& instance, std::uint32_t reason) {
  instance |= reason;
  heavy_fence();  // A thread that we do not find running after this will see the flags when it arrives.
  Thread::for_each([&](const Thread& thread) {
    // Real-time signals are queued, and the user's queue may be full for a moment.
    while (thread.is_running(instance) && tgkill(getpid(), thread.kernel_id, Thread::interrupt_signal) != 0 &&
           errno == EAGAIN) {
      sched_yield();
    }
  });
}

void end_scanning(StopFlags& instance) noexcept {
  instance &= ~kScanning;
  syscall(SYS_futex, &instance, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

void wait_while_scanning(StopFlags& instance) noexcept {
  for (std::uint32_t seen = instance; (seen & kScanning) != 0; seen = instance) {
    syscall(SYS_futex, &instance, FUTEX_WAIT_PRIVATE, seen, nullptr, nullptr, 0);
  }
}

}  // namespace cheri_jni::capability
