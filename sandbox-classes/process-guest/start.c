// The runtime's two entries, which abi/process_memory.h declares.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/select.h>
#include <unistd.h>

#include "sandbox-classes/process-guest/channels.h"
#include "sandbox-classes/process-guest/descriptors.h"
#include "sandbox-classes/process-guest/environment.h"
#include "sandbox-classes/process-guest/memory.h"
#include "sandbox-classes/process-guest/requests.h"
#include "sandbox-classes/process-guest/runtime.h"
#include "sandbox-classes/process-guest/signals.h"
#include "sandbox-classes/process-guest/threads.h"
#include "sandbox-classes/process-guest/traps.h"

const char* cheri_jni_guest_prepare(const struct cheri_jni_layout* wanted) {
  layout = *wanted;
  own_process = getpid();
  program_invocation_name = program_invocation_short_name = (char*)"java";  // The C library's messages start with it.
  // Once there are threads, growing the table for the library's descriptors would wait some 15 ms in the kernel.
  RAW_SYSCALL(SYS_close, RAW_SYSCALL(SYS_fcntl, CHERI_JNI_MEMORY_DESCRIPTOR, F_DUPFD, FD_SETSIZE - 1));
  if (!prepare_memory()) {
    return "mapping its memory";
  }
  if (!prepare_threads() || !prepare_channels(serve_request)) {
    return "preparing for threads";
  }
  if (!install_signal_handlers() || !install_traps()) {
    return "trapping system calls with seccomp";
  }
  move_malloc_to_heap();
  return NULL;
}

void cheri_jni_guest_serve(void) {
  start_sharing_descriptors();
  adopt_environment();
  // The C library would decide by the descriptor here, which is not the JVM's.
  if (layout.output_is_terminal) {
    setvbuf(stdout, NULL, _IOLBF, 0);
  }
  serve_control_channel();
}
