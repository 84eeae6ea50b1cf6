"""Seccomp filters that make a child's kernel behave as that of another host."""

import ctypes
import errno
from collections.abc import Callable, Iterable
from typing import NamedTuple

ALLOW = 0x7FFF0000
FAIL = 0x00050000
KILL = 0x80000000
AT_LEAST, EQUAL, MASKED_EQUAL = 5, 4, 7
FIRST_UNKNOWN = 457  # Debian 12's libseccomp has names for the calls below it.


class Condition(ctypes.Structure):
    _fields_ = [("argument", ctypes.c_uint), ("test", ctypes.c_int), ("a", ctypes.c_uint64), ("b", ctypes.c_uint64)]


class Rule(NamedTuple):
    call: str | int
    action: int
    condition: tuple[int, int, int, int] | None = None


def number_of(call: str | int) -> int:
    return call if isinstance(call, int) else ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(call.encode())


def imposing(rules: Iterable[Rule]) -> Callable[[], None]:
    """For `preexec_fn`. The first rule for a call counts."""
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
    settled = set()
    for call, action, condition in rules:
        if number_of(call) not in settled and number_of(call) >= 0:
            conditions = (1, ctypes.byref(Condition(*condition))) if condition else (0, None)
            assert seccomp.seccomp_rule_add_array(context, action, number_of(call), *conditions) == 0, call
            settled.add(None if condition else number_of(call))

    def impose() -> None:
        assert seccomp.seccomp_load(context) == 0

    return impose


def each(calls: str | range, action: int) -> list[Rule]:
    return [Rule(call, action) for call in (calls.split() if isinstance(calls, str) else calls)]


def with_flag(call: str, argument: int, flag: int, error: int) -> Rule:
    return Rule(call, FAIL | error, (argument, MASKED_EQUAL, flag, flag))


NO_CLONE3 = each("clone3", FAIL | errno.ENOSYS)
NEWEST = range(FIRST_UNKNOWN, 512)

# Docker's default profile and systemd's @system-service are lists of what is allowed. These are the rest.
NEITHER_ALLOWS = """_sysctl acct afs_syscall bpf chroot clock_settime create_module delete_module fanotify_init
    finit_module fsconfig fsmount fsopen fspick get_kernel_syms getpmsg init_module ioperm iopl kexec_file_load
    kexec_load lookup_dcookie mount mount_setattr move_mount nfsservctl open_by_handle_at open_tree perf_event_open
    pidfd_getfd pivot_root putpmsg query_module quotactl quotactl_fd reboot security setdomainname sethostname
    settimeofday swapoff swapon sysfs syslog tuxcall umount2 uselib ustat vhangup vserver """
NOT_IN_DOCKER = """add_key get_mempolicy io_uring_enter io_uring_register io_uring_setup kcmp keyctl mbind migrate_pages
    move_pages process_madvise request_key set_mempolicy set_mempolicy_home_node setns unshare userfaultfd"""
NOT_IN_SYSTEM_SERVICE = """adjtimex cachestat clock_adjtime fanotify_mark futex_requeue futex_wait futex_wake
    map_shadow_stack memfd_secret mincore modify_ldt pkey_alloc pkey_free pkey_mprotect process_mrelease ptrace """
PRIVILEGED_RESOURCES_MEMLOCK = """capset chown fchown fchownat ioprio_set lchown mbind migrate_pages mlock mlock2
    mlockall move_pages munlock munlockall sched_setaffinity sched_setattr sched_setparam sched_setscheduler
    set_mempolicy set_mempolicy_home_node setfsuid setgroups setpriority setresuid setreuid setrlimit setuid"""
SANDBOX_SET = "landlock_add_rule landlock_create_ruleset landlock_restrict_self seccomp"

DOCKER = [
    *NO_CLONE3,
    *each(NEITHER_ALLOWS + NOT_IN_DOCKER, FAIL | errno.EPERM),
    *each(NEWEST, FAIL | errno.EPERM),
    *(with_flag("clone", 0, 1 << namespace, errno.EPERM) for namespace in (17, *range(25, 31))),
]
# Older releases also give EPERM for calls that were newer than the profile.
OLD_DOCKER = [*DOCKER, *each(range(424, 512), FAIL | errno.EPERM)]

SYSTEMD_WITH_SANDBOX_SET = [*each(NEITHER_ALLOWS + NOT_IN_SYSTEM_SERVICE, KILL), *each(NEWEST, KILL)]
SYSTEMD = [*SYSTEMD_WITH_SANDBOX_SET, *each(SANDBOX_SET, KILL)]
# One that knows no call of Linux 5, with some sets taken out. The C library of its day does not try clone3.
STRICT_SYSTEMD = [
    *NO_CLONE3,
    *SYSTEMD,
    *each(range(424, 512), KILL),
    *each(PRIVILEGED_RESOURCES_MEMLOCK + " process_vm_readv", KILL),
]

DONTUNMAP = with_flag("mremap", 3, 4, errno.EINVAL)
LINUX_5_10 = [
    *each(range(441, 512), FAIL | errno.ENOSYS),
    DONTUNMAP,  # It has that for anonymous memory only.
    Rule("madvise", FAIL | errno.EINVAL, (2, AT_LEAST, 22, 0)),  # MADV_POPULATE_READ
    Rule("fcntl", FAIL | errno.EINVAL, (1, EQUAL, 1027, 0)),  # F_DUPFD_QUERY
    Rule("futex", FAIL | errno.ENOSYS, (1, MASKED_EQUAL, 127, 13)),  # FUTEX_LOCK_PI2
    with_flag("seccomp", 1, 32, errno.EINVAL),  # SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
]
LINUX_4_18 = [
    *each(range(335, 441), FAIL | errno.ENOSYS),
    *LINUX_5_10,
    *(Rule("madvise", FAIL | errno.EINVAL, (2, EQUAL, advice, 0)) for advice in (20, 21)),  # MADV_COLD, MADV_PAGEOUT
    with_flag("seccomp", 1, 8, errno.EINVAL),  # SECCOMP_FILTER_FLAG_NEW_LISTENER
]
GVISOR = [
    *LINUX_4_18,
    Rule("arch_prctl", FAIL | errno.EINVAL, (0, EQUAL, 0x1001, 0)),  # ARCH_SET_GS
    with_flag("fallocate", 1, 2, errno.EOPNOTSUPP),  # FALLOC_FL_PUNCH_HOLE
    Rule("lseek", FAIL | errno.EINVAL, (2, AT_LEAST, 3, 0)),  # SEEK_DATA
    Rule("madvise", FAIL | errno.ENOSYS, (2, EQUAL, 9, 0)),  # MADV_REMOVE
]
