#include "libcheri-jni/support/fence.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "libcheri-jni/support/kernel_calls.h"
#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni {
namespace {

long membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0); }

}  // namespace

void prepare_fences() {
  const long commands = is_offered(SYS_membarrier) ? membarrier(MEMBARRIER_CMD_QUERY) : -1;
  if (commands < 0 || (commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0) {
    throw SetupError("sandboxes need the membarrier system call of Linux 4.14. A seccomp filter must allow it.");
  }
}

void heavy_fence() {
  // Registering takes 10 ms, so it is left to the first use. After that the call can only fail for want of kernel
  // memory. Carrying on without it would be unsafe.
  while (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0) {
    if (errno != ENOMEM && (errno != EPERM || membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) != 0)) {
      log_line(text("membarrier failed: ", error_text(errno)));
      std::abort();
    }
  }
}

}  // namespace cheri_jni
