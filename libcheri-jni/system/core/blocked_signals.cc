#include "libcheri-jni/system/core/blocked_signals.h"

#include <cerrno>
#include <initializer_list>

namespace cheri_jni::system_calls {
namespace {

sigset_t signal_set(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) {
    sigaddset(&set, signal);
  }
  return set;
}

}  // namespace

// A terminal does not send SIGTTIN or SIGTTOU to a thread that blocks them.
BlockedSignals::BlockedSignals() {
  const sigset_t blocked = signal_set({SIGPIPE, SIGXFSZ, SIGTTIN, SIGTTOU});
  pthread_sigmask(SIG_BLOCK, &blocked, &previous_);
}

// A write that partly succeeded can raise SIGPIPE too, so errno does not tell whether one is pending.
BlockedSignals::~BlockedSignals() {
  const int error_number = errno;
  const sigset_t raised = signal_set({SIGPIPE, SIGXFSZ});
  const timespec no_wait{};
  while (sigtimedwait(&raised, nullptr, &no_wait) > 0) {
  }
  pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
  errno = error_number;
}

}  // namespace cheri_jni::system_calls
