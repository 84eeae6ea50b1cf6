#include "sandbox-classes/binary-guest/runtime.h"

#include <linux/futex.h>
#include <setjmp.h>
#include <string.h>
#include <sys/param.h>

struct cheri_jni_layout layout;
struct cheri_jni_shared* shared;
pid_t own_process;
_Thread_local struct cheri_jni_channel* own_channel;

void give_notice(enum cheri_jni_notice notice) {
  const uint64_t bit = UINT64_C(1) << notice;
  if ((__atomic_fetch_or(&shared->notices, bit, __ATOMIC_SEQ_CST) & bit) == 0) {
    send_event(CHERI_JNI_EVENT_NOTICE);
  }
}

uint64_t set_signal_mask(uint64_t mask) {
  uint64_t previous = 0;
  RAW_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &previous, sizeof mask);
  return previous;
}

enum { UNLOCKED, LOCKED, AWAITED };

uint32_t* take_lock(uint32_t* lock) {
  uint32_t seen = UNLOCKED;
  if (!__atomic_compare_exchange_n(lock, &seen, LOCKED, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
    while (__atomic_exchange_n(lock, AWAITED, __ATOMIC_ACQUIRE) != UNLOCKED) {
      RAW_SYSCALL(SYS_futex, lock, FUTEX_WAIT_PRIVATE, AWAITED);
    }
  }
  return lock;
}

void release_lock(uint32_t* const* held) {
  if (__atomic_exchange_n(*held, UNLOCKED, __ATOMIC_RELEASE) == AWAITED) {
    RAW_SYSCALL(SYS_futex, *held, FUTEX_WAKE_PRIVATE, 1);
  }
}

static _Thread_local jmp_buf* failed_copy;

size_t try_copy(void* to, const void* from, size_t size) {
  jmp_buf failure;
  volatile size_t done = 0;
  if (_setjmp(failure) == 0) {
    failed_copy = &failure;
    while (done < size) {
      const size_t left_of_to = CHERI_JNI_PAGE - ((uint64_t)to + done) % CHERI_JNI_PAGE;
      const size_t left_of_from = CHERI_JNI_PAGE - ((uint64_t)from + done) % CHERI_JNI_PAGE;
      const size_t piece = MIN(size - done, MIN(left_of_to, left_of_from));
      __atomic_signal_fence(__ATOMIC_SEQ_CST);
      memcpy((char*)to + done, (const char*)from + done, piece);
      __atomic_signal_fence(__ATOMIC_SEQ_CST);
      done += piece;
    }
  }
  failed_copy = NULL;
  return done;
}

void stop_failed_copy(void) {
  if (failed_copy != NULL) {
    _longjmp(*failed_copy, 1);
  }
}
