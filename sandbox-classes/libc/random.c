// rand and random, with the sequence that Linux programs are used to: x[n] = x[n - 3] + x[n - 31]. All threads share
// it, as POSIX asks; newlib gives each its own.
#include <stdint.h>
#include <stdlib.h>
#include <sys/lock.h>

enum { LONG_LAG = 31, SHORT_LAG = 3 };

static _LOCK_T lock;
static uint32_t history[LONG_LAG];
static unsigned position;
static int seeded;

static uint32_t advance(void) {
  const uint32_t next = history[(position + SHORT_LAG) % LONG_LAG] += history[position];
  position = (position + 1) % LONG_LAG;
  return next >> 1;
}

void srandom(unsigned seed) {
  __lock_acquire(lock);
  int64_t value = seed == 0 ? 1 : (int32_t)seed;
  for (int i = 0; i < LONG_LAG; ++i) {
    history[i] = value;
    value = (value * 16807 % INT32_MAX + INT32_MAX) % INT32_MAX;
  }
  position = 0;
  for (int i = 0; i < 10 * LONG_LAG; ++i) {
    advance();
  }
  seeded = 1;
  __lock_release(lock);
}

long random(void) {
  __lock_acquire(lock);
  if (!seeded) {
    srandom(1);
  }
  const long result = advance();
  __lock_release(lock);
  return result;
}

void srand(unsigned seed) { srandom(seed); }
int rand(void) { return (int)random(); }
