// Undefined behaviour must neither delete a check nor show the program what a register held.
#include <limits.h>

#include "case.h"

typedef int four_ints __attribute__((vector_size(16)));

static char small[64];

CASE(division_by_zero) {
  HIDE(1 / HIDE(0));  // faults: division by zero
}

CASE(evident_division_by_zero) {
  const unsigned long zero = 0;
  HIDE(HIDE(5UL) % zero);  // faults: division by zero
}

CASE(division_overflow) {
  HIDE(HIDE(INT_MIN) / HIDE(-1));  // faults: the most negative integer
}

CASE(remainder_overflow) {
  HIDE(HIDE(LONG_MIN) % HIDE(-1L));  // faults: the most negative integer
}

CASE(vector_division_by_zero) {
  const four_ints divisors = {1, 2, HIDE(0), 4};
  HIDE((divisors + 8) / divisors);  // faults: division by zero
}

CASE(wide_division_by_zero) {
  HIDE(HIDE((__int128)1) / HIDE((__int128)0));  // faults: division by zero
}

CASE(unreachable) {
  if (HIDE(1)) {
    __builtin_unreachable();  // faults: undefined behaviour
  }
}

CASE(trap) {
  __builtin_trap();  // faults: undefined behaviour
}

NOINLINE static void returns_anyway(void) { HIDE(0); }
CASE(return_from_noreturn) {
  void (*const never_returns)(void) __attribute__((noreturn)) = HIDE((void*)returns_anyway);
  never_returns();  // faults: undefined behaviour
}

CASE(false_assumption_keeps_the_check) {
  const unsigned index = HIDE(100U);
  __builtin_assume(index < 64);
  small[index] = 1;  // faults: 1-byte write at offset 100
  HIDE(small[HIDE(0)]);
}

CASE(signed_overflow_keeps_the_check) {
  const int index = HIDE(INT_MAX);
  HIDE(HIDE(small)[index + index + 66]);  // faults: 1-byte read
}

// The optimiser takes the byte for 0 or 1 without looking. At -O0, clang takes its lowest bit.
CASE(boolean_that_is_neither) {
  static const char two[2] = {'n', 'y'};
  unsigned char byte = 201;
#ifdef __OPTIMIZE__
  const long index = *(const _Bool*)HIDE(&byte);
#else
  const long index = *(const _Bool*)HIDE(&byte) + 200;
#endif
  HIDE(two[index]);  // faults: 1-byte read at offset 201
}

CASE(false_alignment) {
  char* block = calloc(64, 1);
  four_ints* misaligned = HIDE((four_ints*)(block + 1));
  *misaligned += 3;
  EXPECT(HIDE(block)[1] == 3);
}

CASE(oversized_shifts) {
  EXPECT(HIDE(1U << HIDE(33)) == 2 && HIDE(0x100UL >> HIDE(68)) == 0x10);
  const four_ints shifted = (four_ints){1, 1, 1, 1} << (four_ints){HIDE(1), HIDE(32), HIDE(35), HIDE(-1)};
  EXPECT(HIDE(shifted)[1] == 1 && HIDE(shifted)[2] == 8);
}

CASE(bit_counts_of_zero) {
  EXPECT(HIDE(__builtin_ctzl(HIDE(0UL))) == 63 && HIDE(__builtin_ctzg(HIDE(0UL), 64)) == 64);
  EXPECT(HIDE(__builtin_clz(HIDE(0U))) == 31 && HIDE(__builtin_clzg(HIDE(0U), 32)) == 32);
  EXPECT(HIDE(abs(HIDE(INT_MIN))) == INT_MIN);
}

CASE(floats_that_fit_no_integer) {
  EXPECT(HIDE((int)HIDE(1e30)) == INT_MIN && HIDE((long)HIDE(__builtin_nanf(""))) == LONG_MIN);
  EXPECT(HIDE((unsigned long)HIDE(1e30)) == ULONG_MAX && HIDE((int)HIDE(-1e30L)) == INT_MIN);
}

CASE(vector_index_out_of_range) {
  four_ints vector = {10, 11, 12, HIDE(13)};
  EXPECT(vector[HIDE(1001)] == 11);
  vector[HIDE(-2)] = 0;
  EXPECT(HIDE(vector)[2] == 0);
}

NOINLINE static long never_set(void) {
  long value;
  return value;
}
CASE(uninitialised_value_is_zero) { EXPECT(HIDE(never_set)() == 0); }
