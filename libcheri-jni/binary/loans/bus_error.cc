#include "libcheri-jni/binary/loans/bus_error.h"

#include <pthread.h>

#include <csetjmp>
#include <csignal>
#include <cstdint>

#include "libcheri-jni/fault.h"

namespace cheri_jni::binary {
namespace {

struct Attempt {
  std::span<const std::byte> range;
  sigjmp_buf failure;
};

// A thread's first use of a thread_local in a loaded library may allocate, which a signal handler must not.
pthread_key_t attempt_key;
struct sigaction previous_action;

void on_bus_error(int signal, siginfo_t* details, void* context) {
  auto* attempt = static_cast<Attempt*>(pthread_getspecific(attempt_key));
  if (attempt != nullptr && details->si_code > 0 &&
      reinterpret_cast<std::uintptr_t>(details->si_addr) - reinterpret_cast<std::uintptr_t>(attempt->range.data()) <
          attempt->range.size()) {
    pthread_sigmask(SIG_SETMASK, &static_cast<ucontext_t*>(context)->uc_sigmask, nullptr);
    siglongjmp(attempt->failure, 1);
  }
  if (previous_action.sa_handler == SIG_DFL || previous_action.sa_handler == SIG_IGN) {
    sigaction(signal, &previous_action, nullptr);
    static_cast<void>(raise(signal));
  } else if ((previous_action.sa_flags & SA_SIGINFO) != 0) {
    previous_action.sa_sigaction(signal, details, context);
  } else {
    previous_action.sa_handler(signal);
  }
}

bool install_bus_handler() {
  sigaction(SIGBUS, nullptr, &previous_action);
  struct sigaction action = previous_action;
  action.sa_sigaction = on_bus_error;
  action.sa_flags |= SA_SIGINFO;
  if (pthread_key_create(&attempt_key, nullptr) != 0 || sigaction(SIGBUS, &action, nullptr) != 0) {
    throw Fault(Reason::kUnavailable, "cannot handle SIGBUS, which lending a direct buffer needs");
  }
  return true;
}

}  // namespace

bool survives_bus_error(std::span<const std::byte> range, const std::function<void()>& access) {
  [[maybe_unused]] static const bool installed = install_bus_handler();
  Attempt attempt;
  attempt.range = range;
  if (sigsetjmp(attempt.failure, 0) != 0) {
    pthread_setspecific(attempt_key, nullptr);
    return false;
  }
  pthread_setspecific(attempt_key, &attempt);
  access();
  pthread_setspecific(attempt_key, nullptr);
  return true;
}

}  // namespace cheri_jni::binary
