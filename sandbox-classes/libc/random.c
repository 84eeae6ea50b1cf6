// Random numbers, in the sequences that glibc gives: for rand and random, x[n] = x[n - 3] + x[n - 31]. All threads
// share them, as POSIX asks; newlib gives each its own.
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

// Three steps of a small generator, of which only the middle bits are any good.
int rand_r(unsigned* seed) {
  unsigned result = 0;
  for (int step = 0; step < 3; ++step) {
    *seed = *seed * 1103515245 + 12345;
    result = result << 10 ^ (*seed >> 16 & (step == 0 ? 0x7FF : 0x3FF));
  }
  return (int)result;
}

// POSIX's 48-bit generator. As in glibc, it starts at zero.
#define USUAL_MULTIPLIER 0x5DEECE66D
enum { USUAL_ADDEND = 11 };
static unsigned short state48[3];
static uint64_t multiplier = USUAL_MULTIPLIER;
static unsigned addend = USUAL_ADDEND;

static uint64_t joined(const unsigned short parts[3]) {
  return parts[0] | (uint64_t)parts[1] << 16 | (uint64_t)parts[2] << 32;
}

static uint64_t advance48(unsigned short state[3]) {
  const uint64_t next = joined(state) * multiplier + addend;
  for (int i = 0; i < 3; ++i) {
    state[i] = next >> 16 * i;
  }
  return joined(state);
}

double erand48(unsigned short state[3]) { return (double)advance48(state) * 0x1p-48; }
long nrand48(unsigned short state[3]) { return (long)(advance48(state) >> 17); }
long jrand48(unsigned short state[3]) { return (int32_t)(advance48(state) >> 16); }
double drand48(void) { return erand48(state48); }
long lrand48(void) { return nrand48(state48); }
long mrand48(void) { return jrand48(state48); }

unsigned short* seed48(unsigned short seed[3]) {
  static unsigned short before[3];
  for (int i = 0; i < 3; ++i) {
    const unsigned short part = seed[i];
    before[i] = state48[i];
    state48[i] = part;
  }
  multiplier = USUAL_MULTIPLIER;
  addend = USUAL_ADDEND;
  return before;
}

void srand48(long seed) { seed48((unsigned short[]){0x330E, seed, seed >> 16}); }

void lcong48(unsigned short parameters[7]) {
  seed48(parameters);
  multiplier = joined(parameters + 3);
  addend = parameters[6];
}
