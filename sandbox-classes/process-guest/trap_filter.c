#include "sandbox-classes/process-guest/trap_filter.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox-classes/binary-guest/x86_64/calls.h"

extern const char raw_syscall_return[];

void add_load(struct sock_fprog* program, size_t offset) {
  program->filter[program->len++] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset);
}

void add_jump(struct sock_fprog* program, uint16_t test, uint64_t value, int if_true, int if_false) {
  const int next = ++program->len;
  program->filter[next - 1] =
      (struct sock_filter)BPF_JUMP(BPF_JMP | test | BPF_K, (uint32_t)value, if_true == NEXT ? 0 : if_true - next,
                                   if_false == NEXT ? 0 : if_false - next);
}

bool install_trap_filter(struct sock_fprog* program) {
  const int allow = program->len + 4;
  const int trap = allow + 1;
  add_load(program, offsetof(struct seccomp_data, instruction_pointer));
  add_jump(program, BPF_JEQ, (uint64_t)raw_syscall_return, NEXT, trap);
  add_load(program, offsetof(struct seccomp_data, instruction_pointer) + 4);
  add_jump(program, BPF_JEQ, (uint64_t)raw_syscall_return >> 32, allow, trap);
  program->filter[program->len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  program->filter[program->len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP);
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, program) == 0;
}
