#include "libcheri-jni/binary/process/turns.h"

#include "libcheri-jni/arch/spin.h"

// Times, in the unit of cheri_jni_ticks.
enum {
  LONGEST_SPIN = 4000,
  LONGEST_YIELDING = 300000,  // Long enough for the other side to wake up.
  SLOW_YIELD = 1500000,       // The core went to a thread that kept it for a time slice.
  SHORTEST_BREAK = 50000000,
  LONGEST_BREAK = 32 * SHORTEST_BREAK,
};

// A way of waiting is used while its credit is not negative. A wait that leaves it out earns one, so that it is tried
// again in time.
enum {
  SPIN_WORTH = 8,
  SPIN_COST = 32,      // Twice as much for each failure in a row,
  MOST_DOUBLINGS = 4,  // up to so many.
  SLEEP_COST = 64,     // In yields, each of which costs one.
  MOST_SPIN_CREDIT = 4 * SPIN_COST,
  MOST_YIELD_CREDIT = 16 * SLEEP_COST,
};

// Each slow yield adds SLOW_YIELD_WEIGHT to a waiter's count, and any other takes one off.
enum { SLOW_YIELD_WEIGHT = 32, TOO_MANY_SLOW_YIELDS = 2 * SLOW_YIELD_WEIGHT };

// A yield gives up the rest of a time slice. So beside a thread that computes, each crossing would wait for a whole
// slice of that thread's, and sleeping is better. All of a program's threads stop and start yielding together: to one
// that yields, a pair that sleeps in turns looks like a thread that computes.
static _Atomic uint64_t break_end;
static _Atomic uint64_t break_length;

// A break that is needed again at once is twice as long, so that finding out takes a small part of the time.
static void take_break(uint64_t now) {
  if (now > break_end) {
    const uint64_t length = now - break_end < break_length ? 2 * break_length : SHORTEST_BREAK;
    break_length = length < LONGEST_BREAK ? length : LONGEST_BREAK;
    break_end = now + break_length;
  }
}

static bool has_credit(int32_t* credit) {
  *credit += *credit < 0;
  return *credit >= 0;
}

static void earn(int32_t* credit, int32_t amount, int32_t most) {
  *credit = *credit + amount < most ? *credit + amount : most;
}

static bool spin(const struct cheri_jni_channel* channel, uint32_t side, struct cheri_jni_waiter* waiter) {
  uint64_t start = 0;  // Most waits are over before the clock is first read.
  for (unsigned round = 1; !cheri_jni_has_turn(channel, side); ++round) {
    cheri_jni_pause();
    if (round % 8 == 0) {
      const uint64_t now = cheri_jni_ticks();
      start = start == 0 ? now : start;
      if (now - start > LONGEST_SPIN) {
        waiter->spin_credit -= SPIN_COST << waiter->failed_spins;
        waiter->failed_spins += waiter->failed_spins < MOST_DOUBLINGS;
        return false;
      }
    }
  }
  waiter->failed_spins = 0;
  earn(&waiter->spin_credit, SPIN_WORTH, MOST_SPIN_CREDIT);
  return true;
}

// Gives the time afterwards.
static uint64_t yield_once(uint64_t before, struct cheri_jni_waiter* waiter) {
  waiter->yield();
  const uint64_t now = cheri_jni_ticks();
  waiter->slow_yields += now - before > SLOW_YIELD ? SLOW_YIELD_WEIGHT : -(waiter->slow_yields > 0);
  if (waiter->slow_yields > TOO_MANY_SLOW_YIELDS) {
    waiter->slow_yields = 0;
    take_break(now);
  }
  return now;
}

static bool yield(const struct cheri_jni_channel* channel, uint32_t side, struct cheri_jni_waiter* waiter) {
  const uint64_t start = cheri_jni_ticks();
  if (start < break_end) {
    return false;
  }
  for (uint64_t now = start; !cheri_jni_has_turn(channel, side); now = yield_once(now, waiter)) {
    if (now - start > LONGEST_YIELDING) {
      return false;
    }
    --waiter->yield_credit;
  }
  earn(&waiter->yield_credit, SLEEP_COST, MOST_YIELD_CREDIT);
  return true;
}

bool cheri_jni_wait_awake(const struct cheri_jni_channel* channel, uint32_t side, struct cheri_jni_waiter* waiter) {
  return cheri_jni_has_turn(channel, side) || (has_credit(&waiter->spin_credit) && spin(channel, side, waiter)) ||
         (has_credit(&waiter->yield_credit) && yield(channel, side, waiter));
}
