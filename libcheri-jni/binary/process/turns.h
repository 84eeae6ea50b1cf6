// How the two ends of a channel take turns. C and C++ share this header.
//
// Only the side whose turn it is touches the message. The other spins for a moment if that has been paying off, then
// sets CHERI_JNI_ASLEEP and waits on the futex.
#ifndef CHERI_JNI_PROCESS_TURNS_H
#define CHERI_JNI_PROCESS_TURNS_H

#include <linux/futex.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libcheri-jni/abi/process_memory.h"
#include "libcheri-jni/arch/spin.h"

enum { CHERI_JNI_JVM_TURN = 0, CHERI_JNI_SANDBOX_TURN = 1, CHERI_JNI_ASLEEP = 2 };

// In the unit of cheri_jni_ticks.
//
// A side spins only while it has credit. While other threads may want the core, it earns the processor time of each
// sleep that it saves, and pays for all its spinning. So spinning costs no more than sleeping would, plus the allowance
// on each wait. On a free core it earns the delay of a wake-up, and pays only for spinning in vain.
enum {
  CHERI_JNI_SLEEP_COST = 10000,
  CHERI_JNI_WAKE_DELAY = 40000,
  CHERI_JNI_SPIN = 100000,       // Long enough for the other side to wake up.
  CHERI_JNI_FREE_SPIN = 300000,  // After which a wake-up's delay adds little.
  CHERI_JNI_BRIEF_SPIN = 4000,   // For a side on a free core that has no credit.
  CHERI_JNI_SPIN_ALLOWANCE = 200,
  CHERI_JNI_MOST_CREDIT = 4 * CHERI_JNI_FREE_SPIN,
};

// Private to one side.
struct cheri_jni_spinner {
  int32_t credit;
  uint16_t own_cpu;
  uint16_t other_cpu;
  uint8_t cores;  // CHERI_JNI_OVERSUBSCRIBED, CHERI_JNI_CORE_IS_FREE or neither.
};

static inline void cheri_jni_wake(struct cheri_jni_channel* channel) {
  syscall(SYS_futex, &channel->turn, FUTEX_WAKE, INT32_MAX, 0, 0, 0);
}

// The stores come in one burst. In any gap between them the other side's spinning would take the cache line back.
static inline void cheri_jni_send(struct cheri_jni_channel* channel, uint32_t to, uint8_t message, uint8_t note,
                                  const uint64_t words[CHERI_JNI_WORDS], struct cheri_jni_spinner* spinner) {
  channel->message = message;
  channel->note = note;
  channel->cpu = spinner->own_cpu;
  __builtin_memcpy(channel->words, words, sizeof channel->words);
  if ((__atomic_exchange_n(&channel->turn, to, __ATOMIC_SEQ_CST) & CHERI_JNI_ASLEEP) != 0) {
    cheri_jni_wake(channel);
  }
}

static inline void cheri_jni_note_cpu(struct cheri_jni_spinner* spinner) {
  spinner->own_cpu = (uint16_t)sched_getcpu();
}

static inline bool cheri_jni_has_turn(const struct cheri_jni_channel* channel, uint32_t side) {
  return (__atomic_load_n(&channel->turn, __ATOMIC_ACQUIRE) & ~(uint32_t)CHERI_JNI_ASLEEP) == side;
}

// Says whether the turn came to `side`.
static inline bool cheri_jni_spin(const struct cheri_jni_channel* channel, uint32_t side,
                                  struct cheri_jni_spinner* spinner) {
  cheri_jni_note_cpu(spinner);
  // On the other side's core, spinning would only keep it from running.
  if (spinner->cores == CHERI_JNI_OVERSUBSCRIBED || spinner->other_cpu == spinner->own_cpu) {
    return false;
  }
  const bool is_free = spinner->cores == CHERI_JNI_CORE_IS_FREE;
  const bool has_credit = spinner->credit >= 0;
  if (!has_credit) {
    spinner->credit += is_free ? CHERI_JNI_BRIEF_SPIN : CHERI_JNI_SPIN_ALLOWANCE;
    if (!is_free) {
      return false;
    }
  }
  const int32_t longest = !has_credit ? CHERI_JNI_BRIEF_SPIN : is_free ? CHERI_JNI_FREE_SPIN : CHERI_JNI_SPIN;
  uint64_t start = 0;  // Most waits are over before the clock is first read.
  uint64_t spent = 0;
  for (unsigned round = 1; !cheri_jni_has_turn(channel, side); ++round) {
    cheri_jni_pause();
    if (round % 16 == 0) {
      const uint64_t now = cheri_jni_ticks();
      start = start == 0 ? now : start;
      spent = now - start;
    }
    if (spent > (uint64_t)longest) {
      spinner->credit -= has_credit ? longest : 0;
      return false;
    }
  }
  if (spinner->credit < CHERI_JNI_MOST_CREDIT) {
    spinner->credit += is_free ? CHERI_JNI_WAKE_DELAY : CHERI_JNI_SLEEP_COST - (int32_t)spent;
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
