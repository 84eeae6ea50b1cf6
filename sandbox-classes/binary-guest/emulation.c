#include "sandbox-classes/binary-guest/emulation.h"

#include <errno.h>
#include <unistd.h>

#include "sandbox-classes/binary-guest/crash.h"
#include "sandbox-classes/binary-guest/finish.h"
#include "sandbox-classes/binary-guest/memory.h"
#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/binary-guest/shadow_copies.h"
#include "sandbox-classes/binary-guest/signals.h"
#include "sandbox-classes/binary-guest/stderr_text.h"

long emulate_call(int number, ucontext_t* context) {
  const uint64_t first = syscall_argument(context, 0);
  const uint64_t second = syscall_argument(context, 1);
  const uint64_t third = syscall_argument(context, 2);
  const int fourth = (int)syscall_argument(context, 3);
  switch (number) {
    case SYS_mmap:
      return emulate_mmap(first, second, (int)third, fourth, (int)syscall_argument(context, 4),
                          syscall_argument(context, 5));
    case SYS_munmap:
      return emulate_munmap(first, second);
    case SYS_mprotect:
      return emulate_mprotect(first, second, (int)third, -1);
    case SYS_pkey_mprotect:
      return emulate_mprotect(first, second, (int)third, fourth);
    case SYS_madvise:
      return emulate_madvise(first, second, (int)third);
    case SYS_mremap:
      return emulate_mremap(first, second, third, fourth, syscall_argument(context, 4));
    case SYS_msync:
    case SYS_mincore:
    case SYS_munlock: {
      const bool has_gap = has_free_pages(first, second);
      const long result = call_with_shadows(number, context);
      return result == 0 && has_gap ? -ENOMEM : result;
    }
    case SYS_brk:
      // This fails, so that malloc maps memory instead. Libraries get program_break.c's.
      return RAW_SYSCALL(SYS_brk, 0);
    case SYS_write:
    case SYS_writev:
      if ((int)first == STDERR_FILENO) {
        const struct iovec whole = {(void*)second, third};
        note_stderr_text(number == SYS_write ? &whole : (const struct iovec*)second, number == SYS_write ? 1 : third);
      }
      return call_with_shadows(number, context);
    case SYS_rt_sigaction:
      return emulate_sigaction((int)first, (const struct kernel_action*)second, (struct kernel_action*)third);
    case SYS_rt_sigprocmask:
      return emulate_sigprocmask((int)first, (const uint64_t*)second, (uint64_t*)third, context);
    case SYS_exit_group:
      return_if_finishing((int)first, context);
      die(&(struct cheri_jni_crash){.death = CHERI_JNI_DIED_OF_EXIT, .number = (int)first}, context);
    default:
      return call_with_shadows(number, context);
  }
}
