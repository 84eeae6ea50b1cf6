#include "libcheri-jni/arch/x86_64/translated/signals.h"

#include <sched.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "libcheri-jni/arch/x86_64/translated/code_cache.h"
#include "libcheri-jni/arch/x86_64/translated/gates.h"
#include "libcheri-jni/support/c_library.h"
#include "libcheri-jni/support/fault_signals.h"

namespace cheri_jni::translator {
namespace {

constexpr std::array kPlaceInContext = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                        REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};

int attention_signal = 0;

// A signal can land inside a sanitizer's own library, so nothing is instrumented until we know that it did not.
#define CHERI_JNI_ANYWHERE [[clang::disable_sanitizer_instrumentation]]

CHERI_JNI_ANYWHERE bool is_between(greg_t instruction, const char* begin, const char* end) {
  return instruction >= reinterpret_cast<greg_t>(begin) && instruction < reinterpret_cast<greg_t>(end);
}

void go_to(greg_t* saved, const char* label) { saved[REG_RIP] = static_cast<greg_t>(address_of(label)); }

// Puts the guest's registers where the gates expect them. A call may be half made, so the call stack is emptied.
void leave_for(const char* gate, ThreadState& thread, const Point& point, greg_t* saved) {
  auto& homes = cheri_jni_translated_slots.homes;
  const auto value_of = [&](unsigned name) { return name == kRsp ? 0 : saved[kPlaceInContext[name % 16]]; };
  homes[kR10] = point.holder_of_r10 == kNoRegister ? homes[kR10] : value_of(point.holder_of_r10);
  homes[kR11] = point.holder_of_r11 == kNoRegister ? homes[kR11] : value_of(point.holder_of_r11);
  for (unsigned name = 0; name < homes.size(); ++name) {
    if (greg_t& place = saved[kPlaceInContext[name]]; (point.at_home >> name & 1) != 0) {
      const std::uint64_t low_bits = (point.at_home & Point::kHomesHaveUpperBits) != 0 ? place & thread.mask : 0;
      const std::uint64_t whole = homes[name] + low_bits;
      place = static_cast<greg_t>(whole);
    }
  }
  homes[kRcx] = saved[REG_RCX];
  const std::uint64_t stack = static_cast<std::uint64_t>(saved[REG_R11]) + point.stack_offset;
  saved[REG_R11] = static_cast<greg_t>(stack);
  saved[REG_R10] = point.address == Point::kInR10 ? saved[REG_R10] : static_cast<greg_t>(point.address);
  saved[REG_RSP] = static_cast<greg_t>(thread.empty_call_stack);
  go_to(saved, gate);
  thread.is_in_guest = true;  // It was. This shows ThreadSanitizer that the Point is read before the cache is emptied.
}

bool take_fault(ThreadState& thread, const siginfo_t& details, greg_t* saved) {
  const auto instruction = static_cast<std::uintptr_t>(saved[REG_RIP]);
  const auto address = reinterpret_cast<std::uintptr_t>(details.si_addr);
  if (instruction == address_of(cheri_jni_translated_first_push)) {
    saved[REG_RAX] = 0;
    go_to(saved, cheri_jni_translated_fault);
  } else if (const Point* point = thread.cache->holds(instruction) ? thread.cache->point_at(instruction) : nullptr) {
    if (details.si_signo == SIGSEGV && address == static_cast<std::uintptr_t>(saved[REG_RSP] - kProbeDistance)) {
      // The guest's returns find their way without the call stack.
      saved[REG_RSP] = static_cast<greg_t>(thread.empty_call_stack);
      return true;
    }
    leave_for(cheri_jni_translated_fault, thread, *point, saved);
  } else {
    return false;
  }
  constexpr greg_t kWasWrite = 2;
  thread.fault = {details.si_signo, details.si_code, address, (saved[REG_ERR] & kWasWrite) != 0};
  return true;
}

CHERI_JNI_ANYWHERE bool on_fault(siginfo_t& details, ucontext_t& context) {
  greg_t* saved = context.uc_mcontext.gregs;
  if (saved[REG_RIP] == reinterpret_cast<greg_t>(cheri_jni_translated_copying)) {
    go_to(saved, cheri_jni_translated_copy_failed);
    return true;
  }
  ThreadState* thread = cheri_jni_translated_slots.thread;
  return thread != nullptr && take_fault(*thread, details, saved);
}

void attend(ThreadState& thread, ucontext_t& context) {
  greg_t* saved = context.uc_mcontext.gregs;
  if (saved[REG_RIP] == static_cast<greg_t>(address_of(cheri_jni_translated_x87_ready))) {
    saved[REG_RIP] = *reinterpret_cast<const greg_t*>(saved[REG_RSP]);
    saved[REG_RSP] += sizeof(greg_t);
  }
  if (thread.cache->holds(saved[REG_RIP])) {
    if (const Point* point = thread.cache->point_at(saved[REG_RIP])) {
      leave_for(cheri_jni_translated_attend, thread, *point, saved);
    }
  } else if (is_between(saved[REG_RIP], cheri_jni_translated_look_up, cheri_jni_translated_checked_end)) {
    go_to(saved, cheri_jni_translated_attend);
  } else if (!is_between(saved[REG_RIP], cheri_jni_translated_begin, cheri_jni_translated_end)) {
    // It is in another signal's handler. Ours stays blocked until that returns, and then arrives in the guest.
    const int error = errno;
    sigaddset(&context.uc_sigmask, attention_signal);
    ask_for_attention(thread);
    errno = error;
  }
}

CHERI_JNI_ANYWHERE void on_attention(int /*signal*/, siginfo_t* /*details*/, void* context) {
  if (ThreadState* thread = cheri_jni_translated_slots.thread) {
    attend(*thread, *static_cast<ucontext_t*>(context));
  }
}

// The JDK has SIGRTMAX - 2, capability sandboxes try SIGRTMAX - 4 first, and applications count up from SIGRTMIN.
int free_signal() {
  for (int signal = SIGRTMAX - 5; signal >= SIGRTMIN; --signal) {
    struct sigaction action{};
    if (CLibrary::get().set_signal_action(signal, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) {
      return signal;
    }
  }
  throw SetupError("translated sandboxes need a real-time signal, and all are in use");
}

void handle(int signal, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  if (CLibrary::get().set_signal_action(signal, &action, nullptr) != 0) {
    throw SetupError(text("cannot handle signal ", signal, ": ", error_text(errno)));
  }
}

}  // namespace

void install_signal_handlers() {
  [[maybe_unused]] static const bool installed = [] {
    attention_signal = free_signal();
    handle(attention_signal, on_attention);
    for (const int signal : kFaultSignals) {
      set_recovery(signal, Recoverer::kTranslatedCode, on_fault);
    }
    return true;
  }();
}

void unblock_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, attention_signal);
  for (const int signal : kFaultSignals) {
    sigaddset(&signals, signal);
  }
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

void ask_for_attention(const ThreadState& thread) {
  // Real-time signals are queued, and the user's queue may be full for a moment.
  while (thread.is_in_guest && tgkill(getpid(), thread.kernel_id, attention_signal) != 0 && errno == EAGAIN) {
    sched_yield();
  }
}

}  // namespace cheri_jni::translator
