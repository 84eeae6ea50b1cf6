#include "sandbox-classes/process-guest/notices.h"

#include <sys/syscall.h>

#include "sandbox-classes/process-guest/host.h"

void give_notice(enum cheri_jni_notice notice) {
  const uint64_t bit = UINT64_C(1) << notice;
  if ((__atomic_fetch_or(&shared->notices, bit, __ATOMIC_SEQ_CST) & bit) == 0) {
    const uint32_t bell = CHERI_JNI_EVENT_NOTICE;
    GATE(SYS_write, CHERI_JNI_EVENT_DESCRIPTOR, &bell, sizeof bell);
  }
}
