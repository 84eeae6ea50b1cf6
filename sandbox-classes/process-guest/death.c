#include "sandbox-classes/process-guest/death.h"

#include <linux/futex.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox-classes/process-guest/channels.h"
#include "sandbox-classes/process-guest/host.h"
#include "sandbox-classes/process-guest/last_text.h"
#include "sandbox-classes/process-guest/trace.h"

static bool has_crashed;
static uint32_t traces_awaited;
static _Thread_local enum { LIVING, REPORTING, FLUSHING, TRACING } fate;

bool is_dying(void) { return fate != LIVING; }

__attribute__((noreturn)) static void end_process(void) {
  GATE(SYS_exit_group, 1);
  __builtin_unreachable();
}

__attribute__((noreturn)) static void wait_for_the_end(void) {
  const uint32_t never = 0;
  for (;;) {
    GATE(SYS_futex, &never, FUTEX_WAIT_PRIVATE, 0);
  }
}

__attribute__((noreturn)) static void finish_trace(void) {
  if (__atomic_sub_fetch(&traces_awaited, 1, __ATOMIC_ACQ_REL) == 0) {
    end_process();
  }
  wait_for_the_end();
}

// The JVM lives on, so what earlier calls printed should not go missing. fflush would wait for the stream's lock.
static void save_output(void) {
  if (stdout->_mode < 0 && __fpending(stdout) != 0) {
    GATE(SYS_write, stdout->_fileno, stdout->_IO_write_base, __fpending(stdout));
  }
}

// A smashed stack makes the unwinder fault, which leads back here. The frames found until then stay.
void die(const struct cheri_jni_crash* words, ucontext_t* context) {
  if (fate == TRACING) {
    finish_trace();
  }
  if (fate == LIVING) {
    fate = REPORTING;
    if (__atomic_exchange_n(&has_crashed, true, __ATOMIC_ACQ_REL)) {
      wait_for_the_end();
    }
    copy_last_text(shared->last_text);
    shared->crash = *words;
    const uint32_t bell = CHERI_JNI_EVENT_DYING;
    GATE(SYS_write, CHERI_JNI_EVENT_DESCRIPTOR, &bell, sizeof bell);
    record_trace(&shared->trace, context);
  }
  if (fate == REPORTING) {
    fate = FLUSHING;
    save_output();
  }
  end_process();
}

static void signal_thread_in_call(pid_t thread) {
  __atomic_add_fetch(&traces_awaited, 1, __ATOMIC_ACQ_REL);
  if (GATE(SYS_tgkill, own_process, thread, SIGSYS) != 0) {
    __atomic_sub_fetch(&traces_awaited, 1, __ATOMIC_ACQ_REL);
  }
}

void stop_with_traces(const siginfo_t* information, ucontext_t* context) {
  if (information->si_code == SI_TKILL && __atomic_load_n(&traces_awaited, __ATOMIC_ACQUIRE) == 0) {
    die(&(struct cheri_jni_crash){.death = CHERI_JNI_DIED_OF_SIGNAL, .number = SIGSYS, .code = SI_TKILL}, context);
  }
  fate = TRACING;
  if (information->si_code != SI_TKILL) {
    __atomic_add_fetch(&traces_awaited, 1, __ATOMIC_ACQ_REL);
    for_each_other_busy_thread(signal_thread_in_call);
  }
  if (own_channel() != NULL) {
    record_trace(&own_channel()->trace, context);
  }
  finish_trace();
}
