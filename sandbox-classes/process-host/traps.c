#include "sandbox-classes/process-host/traps.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox-classes/process-host/death.h"
#include "sandbox-classes/process-host/finish.h"
#include "sandbox-classes/process-host/host.h"
#include "sandbox-classes/process-host/memory.h"
#include "sandbox-classes/process-host/mirrors.h"
#include "sandbox-classes/process-host/signals.h"

enum { RAISED_BY_FILTER = 1 };  // SYS_SECCOMP, which the C library's headers lack.

// The last rows keep their pointers in memory, where a filter cannot see whether they name mirrors.
static const unsigned always_trapped[] = {
    SYS_mmap,         SYS_munmap,         SYS_mprotect,   SYS_madvise,  SYS_mremap,  SYS_brk,      // Memory
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_exit_group,                                          // Crashes
    SYS_readv,        SYS_writev,         SYS_preadv,     SYS_pwritev,  SYS_sendmsg, SYS_recvmsg,  // Vectors
    SYS_preadv2,      SYS_pwritev2,       SYS_sendmmsg,   SYS_recvmmsg,
};

static const unsigned trapped_for_mirrors[] = {
    SYS_read,       SYS_write,      SYS_pread64, SYS_pwrite64,   SYS_sendto,      SYS_recvfrom, SYS_getrandom,
    SYS_getdents64, SYS_open,       SYS_openat,  SYS_stat,       SYS_fstat,       SYS_connect,  SYS_newfstatat,
    SYS_setsockopt, SYS_getsockopt, SYS_poll,    SYS_epoll_wait, SYS_epoll_pwait, SYS_accept4,  SYS_readlink,
    SYS_readlinkat, SYS_getcwd,     SYS_statx,   SYS_ppoll,      SYS_epoll_pwait2};

#define COUNT(array) (sizeof(array) / sizeof *(array))

static long emulate(int number, ucontext_t* context) {
  const greg_t* registers = context->uc_mcontext.gregs;
  const uint64_t first = (uint64_t)registers[REG_RDI];
  const uint64_t second = (uint64_t)registers[REG_RSI];
  const uint64_t third = (uint64_t)registers[REG_RDX];
  const int fourth = (int)registers[REG_R10];
  switch (number) {
    case SYS_mmap:
      return emulate_mmap(first, second, (int)third, fourth, (int)registers[REG_R8], (uint64_t)registers[REG_R9]);
    case SYS_munmap:
      return emulate_munmap(first, second);
    case SYS_mprotect:
      return emulate_mprotect(first, second, (int)third);
    case SYS_madvise:
      return emulate_madvise(first, second, (int)third);
    case SYS_mremap:
      return emulate_mremap(first, second, third, fourth);
    case SYS_brk:
      return GATE(SYS_brk, 0);  // The break stays where it is, which is how brk fails.
    case SYS_rt_sigaction:
      return emulate_sigaction((int)first, (const struct kernel_action*)second, (struct kernel_action*)third);
    case SYS_rt_sigprocmask:
      return emulate_sigprocmask((int)first, (const uint64_t*)second, (uint64_t*)third, context);
    case SYS_exit_group:
      return_if_finishing((int)first, context);
      die(&(struct cheri_jni_last_words){.death = CHERI_JNI_DIED_OF_EXIT, .number = (int)first}, context);
    default:
      return call_with_mirrors(number, context);
  }
}

static void on_trap(int signal, siginfo_t* information, void* raw_context) {
  (void)signal;
  ucontext_t* context = raw_context;
  if (information->si_code != RAISED_BY_FILTER) {
    stop_with_traces(information, context);
  }
  context->uc_mcontext.gregs[REG_RAX] = emulate(information->si_syscall, context);
}

// The places of the filter's parts, which jumps name.
enum {
  ARGUMENTS = 6,
  NEXT = 0,
  CHECK_ARGUMENTS = 1 + COUNT(always_trapped) + COUNT(trapped_for_mirrors),
  CHECK_CALLER = CHECK_ARGUMENTS + 3 * ARGUMENTS,
  ALLOW = CHECK_CALLER + 4,
  TRAP,
};

static void add_load(struct sock_fprog* program, size_t offset) {
  program->filter[program->len++] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset);
}

static void add_jump(struct sock_fprog* program, uint16_t test, uint64_t value, int if_true, int if_false) {
  const int next = ++program->len;
  program->filter[next - 1] =
      (struct sock_filter)BPF_JUMP(BPF_JMP | test | BPF_K, (uint32_t)value, if_true == NEXT ? 0 : if_true - next,
                                   if_false == NEXT ? 0 : if_false - next);
}

// Looking at the number first lets the kernel skip the filter for all other calls.
static void build_filter(struct sock_fprog* program) {
  add_load(program, offsetof(struct seccomp_data, nr));
  for (size_t i = 0; i < COUNT(always_trapped); ++i) {
    add_jump(program, BPF_JEQ, always_trapped[i], CHECK_CALLER, NEXT);
  }
  for (size_t i = 0; i < COUNT(trapped_for_mirrors); ++i) {
    add_jump(program, BPF_JEQ, trapped_for_mirrors[i], CHECK_ARGUMENTS,
             i + 1 < COUNT(trapped_for_mirrors) ? NEXT : ALLOW);
  }
  for (size_t i = 0; i < ARGUMENTS; ++i) {
    const int otherwise = i + 1 < ARGUMENTS ? program->len + 3 : ALLOW;
    add_load(program, offsetof(struct seccomp_data, args) + 8 * i + 4);
    add_jump(program, BPF_JGE, CHERI_JNI_MIRRORS >> 32, NEXT, otherwise);
    add_jump(program, BPF_JGE, (CHERI_JNI_MIRRORS + CHERI_JNI_MIRROR_SHIFT) >> 32, otherwise, CHECK_CALLER);
  }
  add_load(program, offsetof(struct seccomp_data, instruction_pointer));
  add_jump(program, BPF_JEQ, (uint64_t)gate_return, NEXT, TRAP);
  add_load(program, offsetof(struct seccomp_data, instruction_pointer) + 4);
  add_jump(program, BPF_JEQ, (uint64_t)gate_return >> 32, ALLOW, TRAP);
  program->filter[program->len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  program->filter[program->len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP);
}

bool install_traps(void) {
  struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
  action.sa_mask = asynchronous_signals();
  struct sock_filter instructions[TRAP + 1];
  struct sock_fprog program = {0, instructions};
  build_filter(&program);
  return sigaction(SIGSYS, &action, NULL) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0;
}
