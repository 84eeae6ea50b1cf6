// The program that a translated sandbox runs. The system's loader has mapped it, and its arguments are libraries for
// the global scope. It never returns: its first thread parks, and from then on only starts others.
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "sandbox-classes/binary-guest/emulation.h"
#include "sandbox-classes/binary-guest/environment.h"
#include "sandbox-classes/binary-guest/memory.h"
#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/binary-guest/signals.h"
#include "sandbox-classes/binary-guest/threads.h"
#include "sandbox-classes/translated-guest/delivery.h"
#include "sandbox-classes/translated-guest/entries.h"
#include "sandbox-classes/translated-guest/kernel_calls.h"
#include "sandbox-classes/translated-guest/pending_signals.h"
#include "sandbox-classes/translated-guest/x86_64/gates.h"

static const int emulated_calls[] = {EMULATED_CALLS};

// Until then, the runtime's own calls through the C library go straight to what stands for the kernel.
static bool is_emulating;

static bool is_emulated(int number) {
  for (size_t i = 0; i < sizeof emulated_calls / sizeof *emulated_calls; ++i) {
    if (emulated_calls[i] == number) {
      return true;
    }
  }
  return number == SYS_write || number == SYS_writev;
}

// Translated code uses only 32 bits of an address until it is told otherwise.
static void widen_for(uint64_t address, uint64_t size) {
  static bool is_wide;
  if (!__atomic_load_n(&is_wide, __ATOMIC_ACQUIRE) && address % CHERI_JNI_SPAN + size > UINT32_MAX) {
    host_call(CHERI_JNI_WIDEN, 0, 0);
    __atomic_store_n(&is_wide, true, __ATOMIC_RELEASE);
  }
}

static long serve_trapped_call(int number, ucontext_t* context) {
  long arguments[6];
  for (int i = 0; i < 6; ++i) {
    arguments[i] = (long)syscall_argument(context, i);
  }
  if (number == SYS_rt_sigprocmask || (is_emulating && is_emulated(number))) {
    const long result = emulate_call(number, context);
    if ((number == SYS_mmap || number == SYS_mremap) && result >= 0) {
      widen_for((uint64_t)result, (uint64_t)arguments[number == SYS_mmap ? 1 : 2]);
    }
    return result;
  }
  const long signal = arguments[number == SYS_kill ? 1 : 2];
  if ((number == SYS_kill || number == SYS_tgkill) && signal > 0 && signal <= SIGTERM) {
    return number == SYS_kill ? emulate_kill((pid_t)arguments[0], (int)signal)
                              : emulate_tgkill((pid_t)arguments[0], (pid_t)arguments[1], (int)signal, context);
  }
  return serve_kernel_call(number, arguments, *mask_of(&context->uc_sigmask));
}

static void install_entries(void) {
  static uint64_t counters[CHERI_JNI_COUNTERS_SIZE / sizeof(uint64_t)];
  struct cheri_jni_entries entries = {.serve = (uint64_t)serve_host,
                                      .start_thread = (uint64_t)start_thread_for_host,
                                      .unadopted = (uint64_t)call_without_host,
                                      .on_signal = (uint64_t)on_host_signal,
                                      .signal_return = (uint64_t)signal_return,
                                      .call_return = (uint64_t)call_return,
                                      .untrapped_begin = (uint64_t)untrapped_begin,
                                      .untrapped_end = (uint64_t)untrapped_end,
                                      .output_begin = (uint64_t)&stdout->_IO_write_base,
                                      .output_end = (uint64_t)&stdout->_IO_write_ptr,
                                      .counters = (uint64_t)counters};
  mark_kernel_calls(entries.trapped);
  for (size_t i = 0; i < sizeof emulated_calls / sizeof *emulated_calls; ++i) {
    entries.trapped[emulated_calls[i] / 64] |= UINT64_C(1) << emulated_calls[i] % 64;
  }
  prepare_delivery(serve_trapped_call);
  host_call(CHERI_JNI_INSTALL, (uint64_t)&entries, (uint64_t)&layout);
}

// Before glibc 2.34, libpthread sets its handlers for cancellation and setuid as it is initialised, when there was
// nothing yet to keep them. With one thread, initialising it again changes nothing else.
static void repeat_early_signal_actions(void) {
  void (*initialise)(void) = (void (*)(void))dlsym(RTLD_NEXT, "__pthread_initialize_minimal");
  if (initialise != NULL) {
    initialise();
  }
  dlerror();
}

int main(int count, char** arguments) {
  if (getauxval(AT_SYSINFO_EHDR) != 0) {
    fputs("cheri-jni-guest runs inside translated sandboxes, where the cheri-jni agent starts it.\n", stderr);
    return 2;
  }
  own_process = (pid_t)RAW_SYSCALL(SYS_gettid);
  program_invocation_name = program_invocation_short_name = (char*)"java";  // The C library's messages start with it.
  install_entries();
  repeat_early_signal_actions();
  is_emulating = prepare_memory() && install_signal_handlers();
  if (!is_emulating || !prepare_threads()) {
    err(EXIT_FAILURE, "cannot prepare a translated sandbox");
  }
  close_spare_channels();
  move_malloc_to_heap();
  for (int i = 1; i < count; ++i) {
    dlopen(arguments[i], RTLD_LAZY | RTLD_GLOBAL);
  }
  adopt_environment();
  host_call(CHERI_JNI_PARK, 0, 0);
}
