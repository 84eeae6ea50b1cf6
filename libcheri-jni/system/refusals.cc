#include "libcheri-jni/system/refusals.h"

#include <seccomp.h>
#include <sys/syscall.h>

#include <climits>
#include <cstdlib>
#include <memory>

#include "libcheri-jni/arch/system_calls.h"
#include "libcheri-jni/support/kernel_calls.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/call_error.h"

namespace cheri_jni::system_calls {

std::string system_call_name(Word number) {
  const std::unique_ptr<char, decltype(&std::free)> name(
      number > INT_MAX ? nullptr : seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, static_cast<int>(number)),
      std::free);
  return name != nullptr ? name.get() : text(number);
}

void refuse_if_fatal(Word number) {
  if (is_fatal(number) || (number == SYS_mlock && is_fatal(SYS_mlock2))) {  // The host makes the one for the other.
    refuse(text("make system call ", system_call_name(number), ", for which the JVM's seccomp filter would kill it"),
           ENOSYS);
  }
}

void refuse_call(Word number) {
  const std::string action = text("make system call ", system_call_name(number));
  switch (number) {
    case SYS_execve:
    case SYS_execveat:
    case arch::kFork:
    case arch::kVfork:
      refuse("start a process", EPERM);
    case SYS_kill:
    case SYS_rt_sigqueueinfo:
    case SYS_rt_tgsigqueueinfo:
    case SYS_tgkill:
      refuse("signal another process", EPERM);
    case SYS_fgetxattr:
    case SYS_flistxattr:
    case SYS_fremovexattr:
    case SYS_fsetxattr:
    case SYS_getxattr:
    case SYS_lgetxattr:
    case SYS_listxattr:
    case SYS_llistxattr:
    case SYS_lremovexattr:
    case SYS_lsetxattr:
    case SYS_removexattr:
    case SYS_setxattr:
      refuse("use extended attributes", ENOTSUP);
    // Hints about where to put memory. A kernel for one node lacks them too, so libraries expect this.
    case SYS_get_mempolicy:
    case SYS_mbind:
    case SYS_set_mempolicy:
      throw CallError{ENOSYS};
    // A binary may make these with other arguments.
    case SYS_futex:
    case SYS_ioprio_set:
    case SYS_mmap:
    case SYS_prctl:
    case SYS_sched_setaffinity:
    case SYS_sched_setparam:
    case SYS_sched_setscheduler:
    case SYS_setpriority:
      refuse(text(action, " with those arguments"), EPERM);
    default:
      refuse(action, ENOSYS);
  }
}

}  // namespace cheri_jni::system_calls
