#include "sandbox-classes/process-guest/traps.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox-classes/binary-guest/crash.h"
#include "sandbox-classes/binary-guest/emulation.h"
#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/binary-guest/signals.h"
#include "sandbox-classes/binary-guest/x86_64/context.h"
#include "sandbox-classes/process-guest/descriptors.h"
#include "sandbox-classes/process-guest/identity.h"
#include "sandbox-classes/process-guest/trap_filter.h"

enum { RAISED_BY_FILTER = 1 };  // SYS_SECCOMP, which the C library's headers lack.

// clang-format off
static const unsigned always_trapped[] = {
    EMULATED_CALLS,
    // These give or take the IDs that identity.h describes.
    SYS_getpid, SYS_gettid, SYS_timer_create, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo,
    // These keep their pointers in memory, where a filter cannot see whether they name shadow copies.
    SYS_readv, SYS_writev, SYS_preadv, SYS_pwritev, SYS_preadv2, SYS_pwritev2,
    SYS_sendmsg, SYS_recvmsg, SYS_sendmmsg, SYS_recvmmsg,
};

// The calls that a sandbox can make with a pointer to data, each with the place of its last such argument.
static const struct {
  unsigned number;
  int last_pointer;
} trapped_for_shadows[] = {
    {SYS_read, 1}, {SYS_pread64, 1}, {SYS_pwrite64, 1}, {SYS_getdents64, 1}, {SYS_copy_file_range, 3},
    {SYS_fstat, 1}, {SYS_fstatfs, 1}, {SYS_fcntl, 2}, {SYS_ioctl, 2}, {SYS_pipe, 0}, {SYS_pipe2, 0},
    {SYS_memfd_create, 0},

    {SYS_open, 0}, {SYS_openat, 1}, {SYS_creat, 0}, {SYS_stat, 1}, {SYS_lstat, 1}, {SYS_newfstatat, 2}, {SYS_statx, 4},
    {SYS_statfs, 1}, {SYS_access, 0}, {SYS_faccessat, 1}, {SYS_faccessat2, 1}, {SYS_readlink, 1}, {SYS_readlinkat, 2},
    {SYS_getcwd, 0}, {SYS_chdir, 0}, {SYS_mkdir, 0}, {SYS_mkdirat, 1}, {SYS_mknodat, 1}, {SYS_rmdir, 0},
    {SYS_unlink, 0}, {SYS_unlinkat, 1}, {SYS_rename, 1}, {SYS_renameat, 3}, {SYS_renameat2, 3}, {SYS_link, 1},
    {SYS_linkat, 3}, {SYS_symlink, 1}, {SYS_symlinkat, 2}, {SYS_chmod, 0}, {SYS_fchmodat, 1}, {SYS_chown, 0},
    {SYS_lchown, 0}, {SYS_fchownat, 1}, {SYS_truncate, 0}, {SYS_utimensat, 2},

    {SYS_sendto, 4}, {SYS_recvfrom, 5}, {SYS_connect, 1}, {SYS_bind, 1}, {SYS_accept, 2}, {SYS_accept4, 2},
    {SYS_getsockname, 2}, {SYS_getpeername, 2}, {SYS_setsockopt, 3}, {SYS_getsockopt, 4}, {SYS_socketpair, 3},

    {SYS_poll, 0}, {SYS_ppoll, 3}, {SYS_select, 4}, {SYS_pselect6, 4}, {SYS_epoll_ctl, 3}, {SYS_epoll_wait, 1},
    {SYS_epoll_pwait, 4}, {SYS_epoll_pwait2, 4}, {SYS_signalfd4, 1}, {SYS_rt_sigtimedwait, 2},

    {SYS_clock_gettime, 1}, {SYS_clock_getres, 1}, {SYS_nanosleep, 1}, {SYS_clock_nanosleep, 3},
    {SYS_timerfd_gettime, 1}, {SYS_timerfd_settime, 3}, {SYS_timer_gettime, 1}, {SYS_timer_settime, 3},
    {SYS_getitimer, 1}, {SYS_setitimer, 2},

    {SYS_getrandom, 0}, {SYS_uname, 0}, {SYS_sysinfo, 0}, {SYS_times, 0}, {SYS_getrusage, 1}, {SYS_getrlimit, 1},
    {SYS_prlimit64, 3}, {SYS_getgroups, 1}, {SYS_getresuid, 2}, {SYS_getresgid, 2}, {SYS_prctl, 1},
    {SYS_sched_getaffinity, 2}, {SYS_sched_setaffinity, 2}, {SYS_sched_getparam, 1}, {SYS_sched_setparam, 1},
    {SYS_sched_setscheduler, 2},
};
// clang-format on

#define COUNT(array) (sizeof(array) / sizeof *(array))

static long emulate(int number, ucontext_t* context) {
  const uint64_t first = syscall_argument(context, 0);
  const uint64_t second = syscall_argument(context, 1);
  const uint64_t third = syscall_argument(context, 2);
  switch (number) {
    case SYS_kill:
      return emulate_kill(real_process((pid_t)first), (int)second);
    case SYS_tgkill:
      return emulate_tgkill(real_process((pid_t)first), real_thread((pid_t)second), (int)third, context);
    case SYS_rt_sigqueueinfo:
      return RAW_SYSCALL(number, real_process((pid_t)first), second, third);
    case SYS_rt_tgsigqueueinfo:
      return RAW_SYSCALL(number, real_process((pid_t)first), real_thread((pid_t)second), third,
                         syscall_argument(context, 3));
    case SYS_getpid:
      return emulate_getpid(context);
    case SYS_gettid:
      return emulate_gettid(context);
    case SYS_timer_create:
      return emulate_timer_create(context);
    default:
      return emulate_call(number, context);
  }
}

static void on_trap(int signal, siginfo_t* information, void* raw_context) {
  (void)signal;
  ucontext_t* context = raw_context;
  if (information->si_code != RAISED_BY_FILTER) {
    stop_with_traces(information, context);
  }
  set_syscall_result(context, emulate_with_descriptors(information->si_syscall, context, emulate));
}

// The places of the filter's parts, which jumps name.
enum {
  ARGUMENTS = 6,
  CHECK_KILL = 1 + COUNT(always_trapped) + COUNT(trapped_for_shadows) + 3,
  CHECK_TGKILL = CHECK_KILL + 4,
  CHECK_SIGNAL = CHECK_TGKILL + 3,
  CHECK_WRITE = CHECK_SIGNAL + 2,
  CHECK_ARGUMENTS = CHECK_WRITE + 2,  // From the last to the first.
  CHECK_CALLER = CHECK_ARGUMENTS + 3 * ARGUMENTS,
  ALLOW = CHECK_CALLER + 4,  // install_trap_filter adds these.
  TRAP,
};
_Static_assert(TRAP <= UINT8_MAX, "every jump can reach the end");

static int check_from_argument(int last) { return CHECK_ARGUMENTS + 3 * (ARGUMENTS - 1 - last); }

// Looking at the number first lets the kernel skip the filter for all other calls.
static void build_filter(struct sock_fprog* program) {
  add_load(program, offsetof(struct seccomp_data, nr));
  for (size_t i = 0; i < COUNT(always_trapped); ++i) {
    add_jump(program, BPF_JEQ, always_trapped[i], CHECK_CALLER, NEXT);
  }
  for (size_t i = 0; i < COUNT(trapped_for_shadows); ++i) {
    add_jump(program, BPF_JEQ, trapped_for_shadows[i].number, check_from_argument(trapped_for_shadows[i].last_pointer),
             NEXT);
  }
  add_jump(program, BPF_JEQ, SYS_kill, CHECK_KILL, NEXT);
  add_jump(program, BPF_JEQ, SYS_tgkill, CHECK_TGKILL, NEXT);
  add_jump(program, BPF_JEQ, SYS_write, CHECK_WRITE, ALLOW);

  // With this process's real ID, only the signals that are meant for the JVM, which are SIGTERM and the first three.
  add_load(program, offsetof(struct seccomp_data, args[0]));
  add_jump(program, BPF_JEQ, (uint64_t)own_process, NEXT, CHECK_CALLER);
  add_load(program, offsetof(struct seccomp_data, args[1]));
  add_jump(program, BPF_JGE, 0, CHECK_SIGNAL, CHECK_SIGNAL);
  add_load(program, offsetof(struct seccomp_data, args[0]));
  add_jump(program, BPF_JEQ, (uint64_t)own_process, NEXT, CHECK_CALLER);
  add_load(program, offsetof(struct seccomp_data, args[2]));
  add_jump(program, BPF_JEQ, SIGTERM, CHECK_CALLER, NEXT);
  add_jump(program, BPF_JGT, SIGQUIT, ALLOW, CHECK_CALLER);

  add_load(program, offsetof(struct seccomp_data, args[0]));
  add_jump(program, BPF_JEQ, STDERR_FILENO, CHECK_CALLER, check_from_argument(1));

  for (size_t i = ARGUMENTS; i-- != 0;) {
    const int otherwise = i != 0 ? program->len + 3 : ALLOW;
    add_load(program, offsetof(struct seccomp_data, args) + 8 * i + 4);
    add_jump(program, BPF_JGE, CHERI_JNI_SHADOWS >> 32, NEXT, otherwise);
    add_jump(program, BPF_JGE, (CHERI_JNI_SHADOWS + CHERI_JNI_SHADOW_SHIFT) >> 32, otherwise, CHECK_CALLER);
  }
}

bool install_traps(void) {
  struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
  *mask_of(&action.sa_mask) = ~SYNCHRONOUS_SIGNALS;
  struct sock_filter instructions[TRAP + 1];
  struct sock_fprog program = {0, instructions};
  build_filter(&program);
  return sigaction(SIGSYS, &action, NULL) == 0 && install_trap_filter(&program) && trap_descriptor_calls();
}
