#include "libcheri-jni/support/bus_error.h"

#include <pthread.h>

#include <csetjmp>
#include <csignal>
#include <cstdint>

#include "libcheri-jni/support/fault_signals.h"

namespace cheri_jni {
namespace {

struct GuardedAccess {
  std::span<const std::byte> range;
  sigjmp_buf failure;
};

// In static thread-local storage: the first use of any other kind may allocate, which a signal handler must not.
[[gnu::tls_model("initial-exec")]] constinit thread_local GuardedAccess* guarded_access = nullptr;

bool abandon_guarded_access(siginfo_t& details, ucontext_t& context) {
  const auto address = reinterpret_cast<std::uintptr_t>(details.si_addr);
  if (GuardedAccess* access = guarded_access;
      access != nullptr && address - reinterpret_cast<std::uintptr_t>(access->range.data()) < access->range.size()) {
    pthread_sigmask(SIG_SETMASK, &context.uc_sigmask, nullptr);
    siglongjmp(access->failure, 1);
  }
  return false;
}

}  // namespace

bool survives_bus_error(std::span<const std::byte> range, const std::function<void()>& access) {
  [[maybe_unused]] static const bool is_installed = [] {
    set_recovery(SIGBUS, Recoverer::kGuardedAccess, abandon_guarded_access);
    return true;
  }();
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

}  // namespace cheri_jni
