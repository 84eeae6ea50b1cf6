#include "sandbox-classes/process-host/traps.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox-classes/process-host/death.h"
#include "sandbox-classes/process-host/host.h"
#include "sandbox-classes/process-host/memory.h"
#include "sandbox-classes/process-host/signals.h"

enum { RAISED_BY_FILTER = 1 };  // SYS_SECCOMP, which the C library's headers lack.

static const unsigned trapped_calls[] = {SYS_mmap, SYS_munmap,       SYS_mprotect,       SYS_madvise,   SYS_mremap,
                                         SYS_brk,  SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_exit_group};
enum { TRAPPED_CALLS = sizeof trapped_calls / sizeof *trapped_calls };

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
      die(&(struct cheri_jni_last_words){.death = CHERI_JNI_DIED_OF_EXIT, .number = (int)first}, context);
    default:
      return -ENOSYS;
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

bool install_traps(void) {
  struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
  action.sa_mask = asynchronous_signals();

  // Looking at the number first lets the kernel skip this filter for all other calls.
  struct sock_filter filter[TRAPPED_CALLS + 8];
  struct sock_filter* next = filter;
  *next++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
  for (unsigned i = 0; i < TRAPPED_CALLS; ++i) {
    *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, trapped_calls[i], TRAPPED_CALLS - 1 - i,
                                           i == TRAPPED_CALLS - 1 ? 4 : 0);
  }
  const uint64_t allowed = (uint64_t)gate_return;
  const unsigned caller = offsetof(struct seccomp_data, instruction_pointer);
  *next++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, caller);
  *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)allowed, 0, 3);
  *next++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, caller + 4);
  *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)(allowed >> 32), 0, 1);
  *next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  *next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP);

  const struct sock_fprog program = {(unsigned short)(next - filter), filter};
  return sigaction(SIGSYS, &action, NULL) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0;
}
