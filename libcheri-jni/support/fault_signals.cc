#include "libcheri-jni/support/fault_signals.h"

#include <cerrno>
#include <mutex>

#include "libcheri-jni/support/c_library.h"
#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni {
namespace {

// Plain arrays, as a sanitizer would instrument the functions of std::array and std::atomic.
struct FaultHandling {
  Recovery recoveries[static_cast<unsigned>(Recoverer::kCount)];
  struct sigaction previous;
  bool is_installed;
};
FaultHandling fault_handling[SIGSEGV + 1];

[[clang::disable_sanitizer_instrumentation]] void on_fault_signal(int signal, siginfo_t* details, void* context) {
  const FaultHandling& handling = fault_handling[signal];
  const bool is_from_an_instruction = details->si_code > 0;
  const int saved_errno = errno;
  for (const Recovery& each : handling.recoveries) {
    const Recovery recover = __atomic_load_n(&each, __ATOMIC_ACQUIRE);
    const bool is_claimed =
        is_from_an_instruction && recover != nullptr && recover(*details, *static_cast<ucontext_t*>(context));
    errno = saved_errno;
    if (is_claimed) {
      return;
    }
  }
  const struct sigaction& previous = handling.previous;
  if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
    // The kernel does not let an instruction's signal be ignored.
    if (is_from_an_instruction || previous.sa_handler == SIG_DFL) {
      static_cast<void>(std::signal(signal, SIG_DFL));
      static_cast<void>(std::raise(signal));
    }
  } else if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(signal, details, context);
  } else {
    previous.sa_handler(signal);
  }
}

}  // namespace

void set_recovery(int signal, Recoverer recoverer, Recovery recovery) {
  static constinit std::mutex mutex;
  const std::scoped_lock lock(mutex);
  FaultHandling& handling = fault_handling[signal];
  __atomic_store_n(&handling.recoveries[static_cast<unsigned>(recoverer)], recovery, __ATOMIC_RELEASE);
  if (handling.is_installed) {
    return;
  }
  CLibrary::get().set_signal_action(signal, nullptr, &handling.previous);
  struct sigaction action{};
  action.sa_sigaction = on_fault_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART | (handling.previous.sa_flags & SA_ONSTACK);
  action.sa_mask = handling.previous.sa_mask;
  for (int blocked = SIGRTMIN; blocked <= SIGRTMAX; ++blocked) {
    sigaddset(&action.sa_mask, blocked);
  }
  if (CLibrary::get().set_signal_action(signal, &action, nullptr) != 0) {
    throw SetupError(text("cannot handle signal ", signal, ": ", error_text(errno)));
  }
  handling.is_installed = true;
}

}  // namespace cheri_jni
