// Three ways for a process sandbox to save a round trip. C and C++ share this header. None is trusted: the JVM sends
// only what the sandbox could have asked for, and checks a postponed call as it does any other.
//
// - While the thread is CHERI_JNI_SETTLED (Host::is_settled), the sandbox knows some answers itself.
// - A call that is CHERI_JNI_PREFETCHED comes with the sizes and short strings that its function asked for on earlier
//   calls. A string is a loan, which the sandbox releases even if the library does not take it.
// - With CHERI_JNI_MAY_POSTPONE, host calls that have no result, and no effect that Java or another thread could see,
//   travel with the next host call or the call's result.
#ifndef CHERI_JNI_ABI_PROCESS_SHORTCUTS_H
#define CHERI_JNI_ABI_PROCESS_SHORTCUTS_H

#include <stdint.h>

enum {
  CHERI_JNI_PREFETCH_BITS = 6,
  CHERI_JNI_PREFETCHES = 1 << CHERI_JNI_PREFETCH_BITS,
  CHERI_JNI_MOST_ANSWERS = 3,
  CHERI_JNI_FIRST_STACK_WORD = 6,
  CHERI_JNI_MOST_POSTPONED = 16,
};

// To a host call whose only word is one of the call's six integers, or one of its words on the stack.
struct cheri_jni_answer {
  uint32_t operation;
  uint32_t integer;  // Which one, in that order.
  uint64_t value;
};

// Each function has a place of its own, so that answers that stay the same stay in the sandbox's cache.
struct __attribute__((aligned(64))) cheri_jni_prefetch {
  uint64_t count;
  struct cheri_jni_answer answers[CHERI_JNI_MOST_ANSWERS];
};

static inline unsigned cheri_jni_prefetch_index(uint64_t function) {
  return (unsigned)(function * UINT64_C(0x9E3779B97F4A7C15) >> (64 - CHERI_JNI_PREFETCH_BITS));
}

struct cheri_jni_postponed {
  uint64_t operation;
  uint64_t arguments[4];
};

struct cheri_jni_shortcuts {
  struct cheri_jni_postponed postponed[CHERI_JNI_MOST_POSTPONED];
  struct cheri_jni_prefetch prefetches[CHERI_JNI_PREFETCHES];
};

#endif
