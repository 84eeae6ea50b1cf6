// The runtime's two entries, which abi/process_memory.h declares.
#include <errno.h>
#include <fcntl.h>
#include <sys/select.h>
#include <unistd.h>

#include "libcheri-jni/abi/process_descriptors.h"
#include "sandbox-classes/binary-guest/crash.h"
#include "sandbox-classes/binary-guest/environment.h"
#include "sandbox-classes/binary-guest/memory.h"
#include "sandbox-classes/binary-guest/requests.h"
#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/binary-guest/signals.h"
#include "sandbox-classes/binary-guest/threads.h"
#include "sandbox-classes/process-guest/channels.h"
#include "sandbox-classes/process-guest/descriptors.h"
#include "sandbox-classes/process-guest/host_calls.h"
#include "sandbox-classes/process-guest/traps.h"

const int memory_descriptor = CHERI_JNI_MEMORY_DESCRIPTOR;
const int library_descriptor = CHERI_JNI_LIBRARY_DESCRIPTOR;
const uint64_t stream_flag = CHERI_JNI_FOR_SUPERVISOR;
const bool has_shadow_of_heap = true;
const bool has_pool_from_host = false;
const int most_arenas = 32;

static uint8_t serve_with_shortcuts(uint8_t message, uint8_t* note, uint64_t* words) {
  if (message != CHERI_JNI_CALL && message != CHERI_JNI_LOAD && message != CHERI_JNI_FINISH) {
    *note = 0;
    return serve_request(message, words);
  }
  begin_shortcuts(words, *note);
  const uint8_t answer = serve_request(message, words);
  *note = end_shortcuts();
  note_unwritten_output();
  return answer;
}

const char* cheri_jni_guest_prepare(const struct cheri_jni_layout* wanted) {
  layout = *wanted;
  own_process = getpid();
  program_invocation_name = program_invocation_short_name = (char*)"java";  // The C library's messages start with it.
  // Once there are threads, growing the table for the library's descriptors would wait some 15 ms in the kernel.
  RAW_SYSCALL(SYS_close, RAW_SYSCALL(SYS_fcntl, CHERI_JNI_MEMORY_DESCRIPTOR, F_DUPFD, FD_SETSIZE - 1));
  if (!prepare_memory()) {
    return "mapping its memory";
  }
  if (!prepare_threads() || !prepare_channels(serve_with_shortcuts)) {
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
  serve_control_channel();
}
