// The library's system calls that the runtime makes in its own way.
#pragma once

#include <sys/syscall.h>
#include <ucontext.h>

// Besides these, it needs to see writes to standard error.
#define EMULATED_CALLS                                                                                             \
  SYS_mmap, SYS_munmap, SYS_mprotect, SYS_pkey_mprotect, SYS_madvise, SYS_mremap, SYS_brk, SYS_msync, SYS_mincore, \
      SYS_munlock, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_exit_group

// For a trapped call, with the arguments in `context`. Any other call is made as it is. Gives the result or -errno.
long emulate_call(int number, ucontext_t* context);
