#include "libcheri-jni/support/fence.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni {

void prepare_fences() {
  if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) != 0) {
    throw SetupError(text("sandboxes need the membarrier system call, which failed: ", error_text(errno)));
  }
}

void heavy_fence() {
  // Once registered, the call can only fail for want of kernel memory. Carrying on without it would be unsafe.
  while (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0) {
    if (errno != ENOMEM) {
      log_line(text("membarrier failed: ", error_text(errno)));
      std::abort();
    }
  }
}

}  // namespace cheri_jni
