// The kernel's features.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/membarrier.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "libcheri-jni/binary/process/confinement/kernel_support.h"
#include "libcheri-jni/support/control_groups.h"
#include "libcheri-jni/support/text.h"
#include "tools/doctor/checks.h"

namespace cheri_jni::doctor {
namespace {

// `attempt` gives 0 or an error number. It runs in a child, as it may confine itself for good, or be killed by a
// filter.
int attempt_in_child(int (*attempt)()) {
  const pid_t child = fork();
  if (child == 0) {
    _exit(attempt());
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) {
    return errno;
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

Finding finding_for(int error, const std::string& success, const char* calls, const char* oldest = "5.19") {
  return {
      error == 0, error == 0 ? success : error_text(error),
      text("Use Linux ", oldest, " or later. The seccomp filter of a container or service must allow ", calls, '.')};
}

int use_membarrier() {
  return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0 &&
                 syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0
             ? 0
             : errno;
}

int use_landlock() {
  const landlock_ruleset_attr handled = {.handled_access_fs = LANDLOCK_ACCESS_FS_READ_DIR};
  const long ruleset = syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
  if (ruleset < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      syscall(SYS_landlock_restrict_self, ruleset, 0) != 0) {
    return errno;
  }
  return open("/", O_RDONLY | O_DIRECTORY) < 0 && errno == EACCES ? 0 : ENOSYS;
}

int install_listener() {
  sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  const sock_fprog program = {1, &allow};
  constexpr unsigned kFlags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                 syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, kFlags, &program) >= 0
             ? 0
             : errno;
}

// The supervisor reads the arguments of a sandbox's system calls from its memory.
int reach_into_child() {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);  // In case a filter kills the parent.
    pause();
    _exit(0);
  }
  if (child < 0) {
    return errno;
  }
  char byte = 0;
  const int directory = open(text("/proc/", child).c_str(), O_RDONLY);
  const bool signals = directory >= 0 && syscall(SYS_pidfd_send_signal, directory, 0, nullptr, 0) == 0;
  const int memory = signals ? open(text("/proc/", child, "/mem").c_str(), O_RDWR) : -1;
  const bool reached = memory >= 0 && pread(memory, &byte, 1, reinterpret_cast<off_t>(&byte)) == 1;
  const int error = reached ? 0 : errno;
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  return error;
}

}  // namespace

Finding check_membarrier() {
  return finding_for(attempt_in_child(use_membarrier), "private expedited barriers work", "membarrier", "4.14");
}

Finding check_landlock() {
  const int error = attempt_in_child(use_landlock);
  const long abi = error == 0 ? syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION) : 0;
  Finding finding = finding_for(error, text("ABI ", abi, ", and it confines"), "the three landlock calls");
  if (error == EOPNOTSUPP) {
    finding.remedy = "Landlock is switched off. Add landlock to the lsm= boot parameter.";
  } else if (error == 0 && abi < confinement::kOldestLandlockAbi) {
    finding = {false, text("ABI ", abi, ", and ", confinement::kOldestLandlockAbi, " is needed"), finding.remedy};
  }
  return finding;
}

Finding check_seccomp_notification() {
  const int error = attempt_in_child(install_listener);
  Finding finding = finding_for(error, "a listener can be installed", "seccomp");
  if (error == EBUSY) {
    finding.remedy = "This container already intercepts system calls, and only one party can. Switch that off.";
  }
  return finding;
}

Finding check_access_to_children() {
  Finding finding = finding_for(attempt_in_child(reach_into_child), "their memory can be read", "pidfd_send_signal");
  finding.remedy += " /proc must be mounted, and kernel.yama.ptrace_scope must be 0 or 1.";
  return finding;
}

Finding describe_memory() {
  const std::uint64_t limit = MemoryBudget().limit();
  return {true,
          limit == MemoryBudget::kUnlimited
              ? "no control group limits it"
              : text("the JVM and its sandboxes share ", limit >> 20, " MiB, which the default memory= follows"),
          ""};
}

}  // namespace cheri_jni::doctor
