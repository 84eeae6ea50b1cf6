#include "sandbox-classes/binary-guest/crash.h"

#include <linux/futex.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/binary-guest/stderr_text.h"
#include "sandbox-classes/binary-guest/trace.h"
#include "sandbox-classes/binary-guest/x86_64/context.h"

static bool has_crashed;
static uint32_t traces_awaited;
static bool is_output_written;  // A thread was stopped between writing stdout's buffer and emptying it.
static _Thread_local enum { RUNNING, REPORTING, FLUSHING, TRACING } stage;

bool is_dying(void) { return stage != RUNNING; }

__attribute__((noreturn)) static void end_process(void) {
  RAW_SYSCALL(SYS_exit_group, 1);
  __builtin_unreachable();
}

__attribute__((noreturn)) static void wait_for_the_end(void) {
  const uint32_t never = 0;
  for (;;) {
    RAW_SYSCALL(SYS_futex, &never, FUTEX_WAIT_PRIVATE, 0);
  }
}

static size_t unwritten_output(void) {
  return stdout->_mode < 0 ? (size_t)(stdout->_IO_write_ptr - stdout->_IO_write_base) : 0;
}

void note_unwritten_output(void) {
  const uint32_t has_any = unwritten_output() != 0;
  if (shared->has_unwritten_output != has_any) {
    shared->has_unwritten_output = has_any;
  }
}

// The JVM lives on, so what earlier calls printed should not go missing. fflush would wait for the stream's lock.
static void save_output(void) {
  if (unwritten_output() != 0 && !__atomic_load_n(&is_output_written, __ATOMIC_RELAXED)) {
    const char* end = __atomic_exchange_n(&stdout->_IO_write_ptr, stdout->_IO_write_base, __ATOMIC_RELAXED);
    RAW_SYSCALL(SYS_write, stream_flag | (uint32_t)stdout->_fileno, stdout->_IO_write_base,
                end - stdout->_IO_write_base);
  }
}

__attribute__((noreturn)) static void finish_trace(void) {
  if (__atomic_sub_fetch(&traces_awaited, 1, __ATOMIC_ACQ_REL) == 0) {
    save_output();
    end_process();
  }
  wait_for_the_end();
}

// A smashed stack makes the unwinder fault, which leads back here. The frames found until then stay.
void die(const struct cheri_jni_crash* crash, ucontext_t* context) {
  if (stage == TRACING) {
    finish_trace();
  }
  if (stage == RUNNING) {
    stage = REPORTING;
    if (__atomic_exchange_n(&has_crashed, true, __ATOMIC_ACQ_REL)) {
      wait_for_the_end();
    }
    copy_stderr_text(shared->stderr_text);
    shared->crash = *crash;
    send_event(CHERI_JNI_EVENT_DYING);
    record_trace(&shared->trace, context);
  }
  if (stage == REPORTING) {
    stage = FLUSHING;
    save_output();
  }
  end_process();
}

void die_unserved(void) { die(&(struct cheri_jni_crash){.death = CHERI_JNI_DIED_OF_THREADS}, NULL); }

static void signal_thread_in_call(pid_t thread) {
  __atomic_add_fetch(&traces_awaited, 1, __ATOMIC_ACQ_REL);
  if (RAW_SYSCALL(SYS_tgkill, own_process, thread, SIGSYS) != 0) {
    __atomic_sub_fetch(&traces_awaited, 1, __ATOMIC_ACQ_REL);
  }
}

void stop_with_traces(const siginfo_t* information, ucontext_t* context) {
  if (information->si_code == SI_TKILL && __atomic_load_n(&traces_awaited, __ATOMIC_ACQUIRE) == 0) {
    die(&(struct cheri_jni_crash){.death = CHERI_JNI_DIED_OF_SIGNAL, .number = SIGSYS, .code = SI_TKILL}, context);
  }
  stage = TRACING;
  if (finished_syscall_result(context) > 0 && syscall_argument(context, 1) == (uint64_t)stdout->_IO_write_base) {
    __atomic_store_n(&is_output_written, true, __ATOMIC_RELAXED);
  }
  if (information->si_code != SI_TKILL) {
    __atomic_add_fetch(&traces_awaited, 1, __ATOMIC_ACQ_REL);
    for_each_other_busy_thread(signal_thread_in_call);
  }
  if (own_channel != NULL) {
    record_trace(&own_channel->trace, context);
  }
  finish_trace();
}
