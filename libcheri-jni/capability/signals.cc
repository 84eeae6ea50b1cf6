#include "libcheri-jni/capability/signals.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <ctime>

#include "libcheri-jni/capability/activation.h"
#include "libcheri-jni/support/c_library.h"
#include "libcheri-jni/capability/thread.h"
#include "libcheri-jni/support/fence.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::capability {
namespace {

constexpr std::uintptr_t kSystemRedZone = 128;

int interrupt_signal;
struct sigaction previous_bus_action;

// The calling thread, if it is in sandbox state. A signal can land anywhere, even inside a sanitizer's own run-time
// library, so until this has answered we touch nothing that is instrumented.
[[clang::disable_sanitizer_instrumentation]] Thread* thread_in_sandbox() {
  Thread* thread = Thread::current_if_any();
  if (thread == nullptr) {
    return nullptr;
  }
  const Word presence = peek(reinterpret_cast<std::uintptr_t>(&thread->presence));
  return presence != 0 && (presence & kHeld) == 0 ? thread : nullptr;
}

// The C library's string routines lie together and call nothing, and each is a few kilobytes at most.
bool is_near_routine(const abi::ThreadBlock& block, std::uintptr_t instruction) {
  constexpr std::uintptr_t kReach = 8192;
  const auto is_near = [instruction](auto* routine) {
    return instruction - reinterpret_cast<std::uintptr_t>(routine) + kReach < 2 * kReach;
  };
  return is_near(block.move_memory) || is_near(block.set_memory) || is_near(block.compare_memory) ||
         is_near(block.find_byte);
}

// Where a thread in sandbox state is. Nothing if it may be in someone else's signal handler, such as a profiler's,
// whose frames are not ours to abandon.
std::optional<Registers> locate(const Thread& thread, const ucontext_t& context) {
  const auto* saved = context.uc_mcontext.gregs;
  const Registers registers{static_cast<std::uintptr_t>(saved[REG_RIP]), static_cast<std::uintptr_t>(saved[REG_RSP]),
                            static_cast<std::uintptr_t>(saved[REG_RBP])};
  const Image& image = Activation::of(*thread.gate).instance().image();
  const auto is_ours = [&image](std::uintptr_t instruction) {
    return image.holds_code(instruction) || (instruction >= reinterpret_cast<std::uintptr_t>(cheri_jni_gates_start) &&
                                             instruction < reinterpret_cast<std::uintptr_t>(cheri_jni_gates_end));
  };
  if (is_ours(registers.instruction)) {
    return registers;
  }
  if (is_near_routine(thread.block, registers.instruction) && is_ours(peek(registers.stack))) {
    return Registers{peek(registers.stack) - 1, registers.stack + sizeof(Word), registers.frame};
  }
  return std::nullopt;
}

// Has the kernel send the signal again shortly. These are bare system calls, which are safe in a handler.
void interrupt_later(Thread& thread) {
  if (thread.retry_timer < 0) {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = interrupt_signal;
    event._sigev_un._tid = thread.kernel_id;
    syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &thread.retry_timer);
  }
  constexpr itimerspec kSoon = {.it_interval = {}, .it_value = {.tv_sec = 0, .tv_nsec = 200'000}};
  syscall(SYS_timer_settime, thread.retry_timer, 0, &kSoon, nullptr);
}

// The kernel has saved every register on this stack, above our frame, so a scan finds them with the sandbox's frames.
void park(Thread& thread) {
  Gate& gate = *thread.gate;
  const std::uintptr_t presence = thread.presence;
  const std::uintptr_t exit_stack =
      gate.exit_stack.exchange(reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)));
  const std::uintptr_t data_stack_top = gate.data_stack_top.exchange(thread.block.data_stack_limit);
  while ((*gate.attention & kScanning) != 0) {
    thread.presence = presence | kHeld;
    wait_while_scanning(*gate.attention);
    thread.presence = presence;
  }
  gate.exit_stack = exit_stack;
  gate.data_stack_top = data_stack_top;
}

void abandon_on_return(Thread& thread, ucontext_t& context, const Interruption& interruption) {
  Activation::of(*thread.gate).set_interruption(interruption);
  thread.presence = 0;
  greg_t* saved = context.uc_mcontext.gregs;
  saved[REG_RSP] = static_cast<greg_t>((saved[REG_RSP] - kSystemRedZone) & ~std::uintptr_t{15});
  saved[REG_RIP] = reinterpret_cast<greg_t>(&cheri_jni_interrupted_gate);
}

[[gnu::noinline]] void attend(Thread& thread, ucontext_t& context) {
  if (*thread.gate->attention == 0) {
    return;
  }
  const int saved_error = errno;
  if (const std::optional<Registers> registers = locate(thread, context)) {
    park(thread);
    if ((*thread.gate->attention & kEnded) != 0) {
      abandon_on_return(thread, context, {*registers, false});
    }
  } else {
    interrupt_later(thread);
  }
  errno = saved_error;
}

[[clang::disable_sanitizer_instrumentation]] void on_interrupt(int /*signal*/, siginfo_t* /*details*/, void* context) {
  if (Thread* thread = thread_in_sandbox()) {
    attend(*thread, *static_cast<ucontext_t*>(context));
  }
}

bool recover_from_bus_error(ucontext_t& context) {
  Thread* thread = Thread::current_if_any();
  greg_t& instruction = context.uc_mcontext.gregs[REG_RIP];
  if (thread != nullptr && thread->copy_stack != 0 && is_near_routine(thread->block, instruction)) {
    instruction = reinterpret_cast<greg_t>(&cheri_jni_failed_copy_gate);
    return true;
  }
  const std::optional<Registers> registers = thread_in_sandbox() != nullptr ? locate(*thread, context) : std::nullopt;
  if (registers) {
    abandon_on_return(*thread, context, {*registers, true});
  }
  return registers.has_value();
}

void on_bus_error(int signal, siginfo_t* details, void* context) {
  const bool is_from_an_access = details->si_code > 0;
  if (is_from_an_access && recover_from_bus_error(*static_cast<ucontext_t*>(context))) {
    return;
  }
  if ((previous_bus_action.sa_flags & SA_SIGINFO) != 0) {
    previous_bus_action.sa_sigaction(signal, details, context);
  } else if (previous_bus_action.sa_handler != SIG_DFL && previous_bus_action.sa_handler != SIG_IGN) {
    previous_bus_action.sa_handler(signal);
  } else if (is_from_an_access || previous_bus_action.sa_handler == SIG_DFL) {
    static_cast<void>(std::signal(signal, SIG_DFL));
    static_cast<void>(std::raise(signal));
  }
}

// The JDK has SIGRTMAX - 2, and applications count up from SIGRTMIN.
int find_free_signal() {
  for (int signal = SIGRTMAX - 4; signal >= SIGRTMIN; --signal) {
    struct sigaction action{};
    if (CLibrary::get().set_signal_action(signal, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) {
      return signal;
    }
  }
  throw SetupError("capability sandboxes need a real-time signal, and all are in use");
}

void install_handler(int signal, void (*handler)(int, siginfo_t*, void*), sigset_t blocked) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  action.sa_mask = blocked;
  if (CLibrary::get().set_signal_action(signal, &action, nullptr) != 0) {
    throw SetupError(text("cannot handle signal ", signal, ": ", error_text(errno)));
  }
}

}  // namespace

void install_signal_handlers() {
  [[maybe_unused]] static const bool installed = [] {
    interrupt_signal = find_free_signal();
    sigset_t blocked;
    sigemptyset(&blocked);
    install_handler(interrupt_signal, on_interrupt, blocked);

    CLibrary::get().set_signal_action(SIGBUS, nullptr, &previous_bus_action);
    blocked = previous_bus_action.sa_mask;
    sigaddset(&blocked, interrupt_signal);
    install_handler(SIGBUS, on_bus_error, blocked);
    return true;
  }();
}

void accept_signals(Thread& thread) {
  thread.retry_timer = -1;
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, interrupt_signal);
  sigaddset(&signals, SIGBUS);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

void forget_signals(Thread& thread) noexcept {
  if (thread.retry_timer >= 0) {
    syscall(SYS_timer_delete, thread.retry_timer);
  }
}

void demand_attention(Attention& instance, std::uint32_t reason) {
  instance |= reason;
  heavy_fence();  // A thread that we do not find running after this will see the word when it arrives.
  for (Thread* thread = Thread::first(); thread != nullptr; thread = thread->next) {
    // Real-time signals are queued, and the user's queue may be full for a moment.
    while (thread->is_running(instance) && tgkill(getpid(), thread->kernel_id, interrupt_signal) != 0 &&
           errno == EAGAIN) {
      sched_yield();
    }
  }
}

void end_scanning(Attention& instance) noexcept {
  instance &= ~kScanning;
  syscall(SYS_futex, &instance, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

void wait_while_scanning(Attention& instance) noexcept {
  for (std::uint32_t seen = instance; (seen & kScanning) != 0; seen = instance) {
    syscall(SYS_futex, &instance, FUTEX_WAIT_PRIVATE, seen, nullptr, nullptr, 0);
  }
}

}  // namespace cheri_jni::capability
