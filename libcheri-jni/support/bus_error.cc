#include "libcheri-jni/support/bus_error.h"

#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstdint>

#include "libcheri-jni/support/c_library.h"

namespace cheri_jni {
namespace {

struct GuardedAccess {
  std::span<const std::byte> range;
  sigjmp_buf failure;
};

// In static thread-local storage: the first use of any other kind may allocate, which a signal handler must not.
[[gnu::tls_model("initial-exec")]] constinit thread_local GuardedAccess* guarded_access = nullptr;
std::atomic<bool (*)(ucontext_t&)> bus_error_recovery;
std::atomic<bool (*)(siginfo_t&, ucontext_t&)> mapping_recovery;
struct sigaction previous_bus_action;

void on_bus_error(int signal, siginfo_t* details, void* raw_context) {
  auto& context = *static_cast<ucontext_t*>(raw_context);
  const bool is_from_an_access = details->si_code > 0;
  if (is_from_an_access) {
    const auto address = reinterpret_cast<std::uintptr_t>(details->si_addr);
    if (GuardedAccess* access = guarded_access;
        access != nullptr && address - reinterpret_cast<std::uintptr_t>(access->range.data()) < access->range.size()) {
      pthread_sigmask(SIG_SETMASK, &context.uc_sigmask, nullptr);
      siglongjmp(access->failure, 1);
    }
    if (const auto recover = bus_error_recovery.load(); recover != nullptr && recover(context)) {
      return;
    }
    const int saved_errno = errno;
    if (const auto recover = mapping_recovery.load(); recover != nullptr && recover(*details, context)) {
      errno = saved_errno;
      return;
    }
  }
  if (previous_bus_action.sa_handler == SIG_DFL || previous_bus_action.sa_handler == SIG_IGN) {
    // The kernel does not let an access's signal be ignored.
    if (is_from_an_access || previous_bus_action.sa_handler == SIG_DFL) {
      static_cast<void>(std::signal(signal, SIG_DFL));
      static_cast<void>(std::raise(signal));
    }
  } else if ((previous_bus_action.sa_flags & SA_SIGINFO) != 0) {
    previous_bus_action.sa_sigaction(signal, details, raw_context);
  } else {
    previous_bus_action.sa_handler(signal);
  }
}

void install_bus_error_handler() {
  [[maybe_unused]] static const int installed = [] {
    CLibrary::get().set_signal_action(SIGBUS, nullptr, &previous_bus_action);
    struct sigaction action{};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    action.sa_mask = previous_bus_action.sa_mask;
    for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) {
      sigaddset(&action.sa_mask, signal);
    }
    return CLibrary::get().set_signal_action(SIGBUS, &action, nullptr);
  }();
}

}  // namespace

bool survives_bus_error(std::span<const std::byte> range, const std::function<void()>& access) {
  install_bus_error_handler();
  GuardedAccess guarded;
  guarded.range = range;
  if (sigsetjmp(guarded.failure, 0) != 0) {
    guarded_access = nullptr;
    return false;
  }
  guarded_access = &guarded;
  access();
  guarded_access = nullptr;
  return true;
}

void set_mapping_recovery(bool (*recover)(siginfo_t& details, ucontext_t& context)) {
  mapping_recovery = recover;
  install_bus_error_handler();
}

void set_bus_error_recovery(bool (*recover)(ucontext_t& context)) {
  bus_error_recovery = recover;
  install_bus_error_handler();
}

}  // namespace cheri_jni
