// How the two ends of a channel take turns. C and C++ share this header.
//
// Only the side whose turn it is touches the message. The other spins for a moment if that has been paying off, then
// sets CHERI_JNI_ASLEEP and waits on the futex.
#ifndef CHERI_JNI_ABI_PROCESS_TURN_H
#define CHERI_JNI_ABI_PROCESS_TURN_H

#include <linux/futex.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libcheri-jni/abi/process_memory.h"

enum { CHERI_JNI_JVM_TURN = 0, CHERI_JNI_SANDBOX_TURN = 1, CHERI_JNI_ASLEEP = 2 };

// In ticks of the time-stamp counter, about three to the nanosecond. A side spins only while it has credit, so spinning
// in vain costs no more than successful spinning has saved, plus the allowance on each wait.
enum {
  CHERI_JNI_LONGEST_SPIN = 120000,  // Long enough for the other side to wake up.
  CHERI_JNI_SLEEP_COST = 40000,
  CHERI_JNI_SPIN_ALLOWANCE = 500,
  CHERI_JNI_MOST_CREDIT = 8 * CHERI_JNI_LONGEST_SPIN,
};

// Private to one side.
struct cheri_jni_spinner {
  int32_t credit;
  uint16_t other_cpu;
  bool crowded;
};

static inline void cheri_jni_wake(struct cheri_jni_channel* channel) {
  syscall(SYS_futex, &channel->turn, FUTEX_WAKE, INT32_MAX, 0, 0, 0);
}

static inline void cheri_jni_pass_turn(struct cheri_jni_channel* channel, uint32_t to) {
  __atomic_store_n(&channel->cpu, (uint16_t)sched_getcpu(), __ATOMIC_RELAXED);
  if ((__atomic_exchange_n(&channel->turn, to, __ATOMIC_SEQ_CST) & CHERI_JNI_ASLEEP) != 0) {
    cheri_jni_wake(channel);
  }
}

static inline bool cheri_jni_has_turn(const struct cheri_jni_channel* channel, uint32_t side) {
  return (__atomic_load_n(&channel->turn, __ATOMIC_ACQUIRE) & ~(uint32_t)CHERI_JNI_ASLEEP) == side;
}

// Says whether the turn came to `side`.
static inline bool cheri_jni_spin(const struct cheri_jni_channel* channel, uint32_t side,
                                  struct cheri_jni_spinner* spinner) {
  // On the other side's core, spinning would only keep it from running.
  if (spinner->crowded || spinner->other_cpu == (uint16_t)sched_getcpu()) {
    return false;
  }
  if (spinner->credit < 0) {
    spinner->credit += CHERI_JNI_SPIN_ALLOWANCE;
    return false;
  }
  const uint64_t start = __builtin_ia32_rdtsc();
  for (unsigned round = 1; !cheri_jni_has_turn(channel, side); ++round) {
    __builtin_ia32_pause();
    if (round % 16 == 0 && __builtin_ia32_rdtsc() - start > CHERI_JNI_LONGEST_SPIN) {
      spinner->credit -= CHERI_JNI_LONGEST_SPIN;
      return false;
    }
  }
  if (spinner->credit < CHERI_JNI_MOST_CREDIT) {
    spinner->credit += CHERI_JNI_SLEEP_COST;
  }
  return true;
}

// Asks `other` for a wake-up, unless the turn is no longer its own. Gives the futex's value, to wait on if it has
// CHERI_JNI_ASLEEP.
static inline uint32_t cheri_jni_announce_sleep(struct cheri_jni_channel* channel, uint32_t other) {
  uint32_t seen = other;
  return __atomic_compare_exchange_n(&channel->turn, &seen, other | CHERI_JNI_ASLEEP, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST)
             ? other | CHERI_JNI_ASLEEP
             : seen;
}

#endif
