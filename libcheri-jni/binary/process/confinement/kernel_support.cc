#include "libcheri-jni/binary/process/confinement/kernel_support.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include <cerrno>

#include "libcheri-jni/setup_failure.h"
#include "libcheri-jni/support/kernel_calls.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/files/paths.h"
#include "libcheri-jni/system/refusals.h"

namespace cheri_jni::confinement {
namespace {

[[noreturn]] void refuse_kernel(std::string_view cause) {
  throw SetupError(text("this kernel cannot confine a process sandbox: ", cause, kOtherIsolation));
}

// The kernel checks the flags before it reads the program, so EFAULT means that it knows them.
bool has_seccomp_notification() {
  constexpr unsigned kFlags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, kFlags, nullptr) != 0 && errno == EFAULT;
}

}  // namespace

Machine Machine::inspect() {
  if (!is_offered(SYS_landlock_create_ruleset)) {
    refuse_kernel("it has no Landlock, or a seccomp filter hides it. That takes Linux 5.19, and systemd's @sandbox");
  }
  const long abi = syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  if (abi < 0) {
    refuse_kernel("Landlock is switched off. Add landlock to the lsm= boot parameter");
  }
  return {abi};
}

std::uint32_t require_kernel_support(const Machine& machine) {
  const long abi = machine.landlock_abi;
  if (abi < kOldestLandlockAbi) {
    refuse_kernel(
        text("it has Landlock ABI ", abi, ", and ", kOldestLandlockAbi, " is needed. Use Linux 5.19 or later"));
  }
  for (const long call : {SYS_close_range, SYS_landlock_restrict_self, SYS_pidfd_send_signal, SYS_seccomp}) {
    if (!is_offered(call)) {
      refuse_kernel(text("a seccomp filter does not allow ", system_calls::system_call_name(call)));
    }
  }
  if (!has_seccomp_notification()) {
    refuse_kernel("it has no seccomp user notification. Use Linux 5.19 or later, built with CONFIG_SECCOMP_FILTER");
  }
  if (!system_calls::open_exactly(text("/proc/", getpid(), "/fd"), O_PATH).is_open()) {
    if (is_shortage(errno)) {
      fail_setup("cannot start a process sandbox");
    }
    refuse_kernel(errno == ENOENT ? "procfs is not mounted at /proc"
                                  : text("/proc cannot be opened: ", error_text(errno)));
  }
  return abi;
}

}  // namespace cheri_jni::confinement
