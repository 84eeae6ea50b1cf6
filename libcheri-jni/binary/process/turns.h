// How the two ends of a channel take turns. C and C++ share this header.
//
// Only the side whose turn it is touches the message. The other waits in up to three ways, the cheapest first:
//
// 1. It spins for a microsecond or two, in case the other side is running on another core.
// 2. It yields its core. If the other side is waiting for that core, this hands it over, at well under half the cost of
//    a sleep and a wake-up. If no thread wants the core, this is more spinning. Either way both sides stay runnable, so
//    the kernel moves one of them to a core that falls idle.
// 3. It sets CHERI_JNI_ASLEEP, and waits on the futex.
//
// It leaves out either of the first two while that has not been paying off. Only speed depends on any of this.
#ifndef CHERI_JNI_PROCESS_TURNS_H
#define CHERI_JNI_PROCESS_TURNS_H

#include <linux/futex.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libcheri-jni/abi/process_memory.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { CHERI_JNI_JVM_TURN = 0, CHERI_JNI_SANDBOX_TURN = 1, CHERI_JNI_ASLEEP = 2 };

// What one side has learned from its earlier waits. It is private to that side.
struct cheri_jni_waiter {
  int (*yield)(void);  // As sched_yield.
  int32_t spin_credit;
  int32_t yield_credit;
  int32_t slow_yields;
  int32_t failed_spins;  // In a row.
};

// A yield can cost a whole time slice, which only a channel with many messages wins back. So the first waits do
// without.
static inline struct cheri_jni_waiter cheri_jni_new_waiter(int (*yield)(void)) {
  const struct cheri_jni_waiter waiter = {yield, 0, -64, 0, 0};
  return waiter;
}

static inline void cheri_jni_wake(struct cheri_jni_channel* channel) {
  syscall(SYS_futex, &channel->turn, FUTEX_WAKE, INT32_MAX, 0, 0, 0);
}

// Says whether the other side must be woken. The stores come in one burst: in any gap between them the other side's
// spinning would take the cache line back.
static inline bool cheri_jni_pass_turn(struct cheri_jni_channel* channel, uint32_t to, uint8_t message, uint8_t note,
                                       const uint64_t words[CHERI_JNI_WORDS]) {
  channel->message = message;
  channel->note = note;
  __builtin_memcpy(channel->words, words, sizeof channel->words);
  return (__atomic_exchange_n(&channel->turn, to, __ATOMIC_SEQ_CST) & CHERI_JNI_ASLEEP) != 0;
}

static inline void cheri_jni_send(struct cheri_jni_channel* channel, uint32_t to, uint8_t message, uint8_t note,
                                  const uint64_t words[CHERI_JNI_WORDS]) {
  if (cheri_jni_pass_turn(channel, to, message, note, words)) {
    cheri_jni_wake(channel);
  }
}

static inline bool cheri_jni_has_turn(const struct cheri_jni_channel* channel, uint32_t side) {
  return (__atomic_load_n(&channel->turn, __ATOMIC_ACQUIRE) & ~(uint32_t)CHERI_JNI_ASLEEP) == side;
}

// The first two ways. Says whether the turn came to `side`. It soon gives up, whatever the other side does.
bool cheri_jni_wait_awake(const struct cheri_jni_channel* channel, uint32_t side, struct cheri_jni_waiter* waiter);

// Asks `other` for a wake-up, unless the turn is no longer its own. Gives the futex's value, to wait on if it has
// CHERI_JNI_ASLEEP.
static inline uint32_t cheri_jni_announce_sleep(struct cheri_jni_channel* channel, uint32_t other) {
  uint32_t seen = other;
  return __atomic_compare_exchange_n(&channel->turn, &seen, other | CHERI_JNI_ASLEEP, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST)
             ? other | CHERI_JNI_ASLEEP
             : seen;
}

#ifdef __cplusplus
}
#endif

#endif
