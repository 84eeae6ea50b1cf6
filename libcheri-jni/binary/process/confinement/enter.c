#define _GNU_SOURCE
#include "libcheri-jni/binary/process/confinement/enter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libcheri-jni/abi/process_descriptors.h"

// The JVM's streams may be its terminal or its log file, which a descriptor would let the sandbox read, truncate or
// reconfigure. The supervisor writes to them on the sandbox's behalf.
static bool detach_standard_streams(void) {
  const int null = open("/dev/null", O_RDWR);
  if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 || dup2(null, STDERR_FILENO) < 0) {
    return false;
  }
  return null <= STDERR_FILENO || close(null) == 0;
}

// The filter lets the process call sendmsg on these two numbers, and never close them. So neither may be free.
static bool fill_sending_numbers(void) {
  for (int number = CHERI_JNI_FIRST_SENDING_SOCKET; number <= CHERI_JNI_FIRST_SENDING_SOCKET + 1; ++number) {
    if (fcntl(number, F_GETFD) < 0 && dup2(STDIN_FILENO, number) < 0) {
      return false;
    }
  }
  return true;
}

static bool settle_environment(const struct cheri_jni_confinement_plan* plan) {
  if (plan->hides_library_path) {
    unsetenv("LD_LIBRARY_PATH");
  }
  char path[sizeof plan->temporary_root + 16];
  return snprintf(path, sizeof path, "%s/%d", plan->temporary_root, getpid()) > 0 && setenv("TMPDIR", path, 0) == 0;
}

// A core dump is a file that no grant allowed. A limit of one byte also stops dumps that are piped to a program, which
// a limit of zero does not.
static bool forbid_core_dumps(void) {
  const struct rlimit one_byte = {1, 1};
  const struct rlimit none = {0, 0};
  return setrlimit(RLIMIT_CORE, &one_byte) == 0 || setrlimit(RLIMIT_CORE, &none) == 0;
}

// The kernel counts threads and queued signals by user, and compares the sum with each process's own limit. With a
// lower limit, sandboxes run out while the JVM still has some.
static bool leave_reserve(int resource) {
  struct rlimit limit;
  if (getrlimit(resource, &limit) != 0) {
    return false;
  }
  if (limit.rlim_cur != RLIM_INFINITY) {
    limit.rlim_cur -= limit.rlim_cur / 8;
  }
  return setrlimit(resource, &limit) == 0;
}

// Nothing can bring them back: that takes execve, which the filter refuses and no_new_privs disarms. Most
// services have none, and systemd's filter may kill those that call capset.
static bool drop_capabilities(void) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
  struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3];
  return (syscall(SYS_capget, &header, held) == 0 && memcmp(held, none, sizeof none) == 0) ||
         syscall(SYS_capset, &header, none) == 0;
}

// The supervisor opens every file and makes every connection, so the ruleset grants nothing at all. Being in a Landlock
// domain also keeps the process out of the memory and descriptors of every process outside it.
static bool enter_landlock(uint32_t abi) {
  // As struct landlock_ruleset_attr, whose later fields Debian 12's headers lack. Older kernels accept them as zero.
  struct {
    uint64_t files, network, scopes;
  } handled = {0};
  const unsigned file_rights = abi >= 5 ? 16 : abi >= 3 ? 15 : abi == 2 ? 14 : 13;
  handled.files = (UINT64_C(1) << file_rights) - 1;
  handled.network = abi >= 4 ? 3 : 0;  // Binding and connecting TCP sockets.
  handled.scopes = abi >= 6 ? 3 : 0;   // Abstract sockets and signals.

  const int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
  return ruleset >= 0 && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 && close(ruleset) == 0;
}

static int install_filter(const struct cheri_jni_confinement_plan* plan) {
  struct sock_filter filter[sizeof plan->filter / sizeof plan->filter[0]];
  if (plan->filter_length > sizeof filter / sizeof filter[0]) {
    errno = EINVAL;
    return -1;
  }
  const uint32_t self = (uint32_t)getpid();
  for (uint32_t i = 0; i < plan->filter_length; ++i) {
    filter[i] = plan->filter[i];
    if (filter[i].k == CHERI_JNI_OWN_PROCESS) {
      filter[i].k = self;
    }
  }
  const struct sock_fprog program = {(unsigned short)plan->filter_length, filter};
  // Without WAIT_KILLABLE_RECV, a signal could restart a call that the supervisor has already carried out.
  return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                      SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, &program);
}

int cheri_jni_confine(const struct cheri_jni_confinement_plan* plan, const char** failed_step) {
  if (!detach_standard_streams() || !fill_sending_numbers()) {
    *failed_step = "opening /dev/null";
  } else if (!settle_environment(plan)) {
    *failed_step = "setting TMPDIR";
  } else if (!forbid_core_dumps()) {
    *failed_step = "forbidding core dumps";
  } else if (!leave_reserve(RLIMIT_NPROC) || !leave_reserve(RLIMIT_SIGPENDING)) {
    *failed_step = "lowering limits";
  } else if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) {
    *failed_step = "setting no_new_privs";
  } else if (!drop_capabilities()) {
    *failed_step = "dropping capabilities";
  } else if (!enter_landlock(plan->landlock_abi)) {
    *failed_step = "entering a Landlock domain";
  } else {
    *failed_step = "installing the seccomp filter";
    return install_filter(plan);
  }
  return -1;
}
