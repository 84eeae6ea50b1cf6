#include "libcheri-jni/binary/process/confinement/refusals.h"

#include <sys/syscall.h>

#include "libcheri-jni/binary/process/confinement/filter.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/io/network.h"

namespace cheri_jni::confinement {

void refuse_call(int number, const system_calls::CallArguments& arguments) {
  using system_calls::refuse;
  const std::string action = text("make system call ", system_call_name(number));
  switch (number) {
    case SYS_ioctl:
      refuse(text(action, " with request ", hexadecimal(static_cast<unsigned>(arguments.integer(1).unchecked()))),
             ENOTTY);
    case SYS_fcntl:
      refuse(text(action, " with command ", arguments.integer(1).unchecked()), EPERM);
    case SYS_setsockopt:
      system_calls::refuse_socket_option(arguments.integer(1), arguments.integer(2));
    case SYS_socket:
      system_calls::refuse_socket();
    case SYS_execve:
    case SYS_execveat:
    case SYS_fork:
    case SYS_vfork:
      refuse("start a process", EPERM);
    case SYS_kill:
    case SYS_rt_sigqueueinfo:
    case SYS_rt_tgsigqueueinfo:
    case SYS_tgkill:
      refuse("signal another process", EPERM);
    // These sleep holding a pipe's lock, for which a thread of the JVM would wait beyond any signal.
    case SYS_sendfile:
    case SYS_splice:
      refuse(action, EINVAL);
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
    // The filter allows these with other arguments.
    case SYS_futex:
    case SYS_ioprio_set:
    case SYS_mmap:
    case SYS_prctl:
    case SYS_prlimit64:
    case SYS_sched_setaffinity:
    case SYS_sched_setparam:
    case SYS_sched_setscheduler:
    case SYS_sendmmsg:
    case SYS_sendmsg:
    case SYS_sendto:
    case SYS_setpriority:
      refuse(text(action, " with those arguments"), EPERM);
    default:
      refuse(action, ENOSYS);
  }
}

}  // namespace cheri_jni::confinement
