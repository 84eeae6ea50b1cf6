#include "sandbox-classes/process-guest/interruptions.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "sandbox-classes/process-guest/host.h"

static const char system_call_instruction[] = {0x0F, 0x05};

// /dev/null stands for the standard streams.
static bool can_wait(int file) {
  struct stat status = {0};
  return GATE(SYS_fstat, file, &status) == 0 && !S_ISREG(status.st_mode) && status.st_rdev != makedev(1, 3);
}

static bool is_interruptible(const greg_t* registers) {
  const int command = (int)registers[REG_RSI];
  switch (registers[REG_RAX]) {
    case SYS_accept:
    case SYS_accept4:
    case SYS_flock:
    case SYS_recvfrom:
    case SYS_recvmmsg:
    case SYS_recvmsg:
    case SYS_sendmmsg:
    case SYS_sendmsg:
    case SYS_sendto:
      return true;
    case SYS_preadv2:
    case SYS_pwritev2:
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
      return can_wait((int)registers[REG_RDI]);
    case SYS_fcntl:
      return command == F_SETLKW || command == F_OFD_SETLKW;
    case SYS_futex:
      return (command & FUTEX_CMD_MASK) == FUTEX_WAIT || (command & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
    default:
      return false;
  }
}

// To restart a call, the kernel steps back onto its instruction, which has left the address after it in rcx.
void interrupt_waiting_call(ucontext_t* context) {
  greg_t* registers = context->uc_mcontext.gregs;
  if (registers[REG_RCX] == registers[REG_RIP] + (greg_t)sizeof system_call_instruction &&
      memcmp((const void*)registers[REG_RIP], system_call_instruction, sizeof system_call_instruction) == 0 &&
      is_interruptible(registers)) {
    registers[REG_RIP] = registers[REG_RCX];
    registers[REG_RAX] = -EINTR;
  }
}
