// Memory that has ended, and memory that is new.
#include <alloca.h>

#include "case.h"

CASE(use_after_free) {
  int* block = malloc(8);
  *block = 1;
  free(block);
  HIDE(*block);  // faults: freed
}

CASE(double_free) {
  int* block = malloc(8);
  free(block);
  free(block);  // faults: free
}

NOINLINE static void release_on_third(int* block, int round) {
  if (round == 3) {
    free(block);
  }
}
CASE(bounds_are_read_again_after_a_call) {
  int* block = calloc(10, sizeof(int));
  void (*const maybe_release)(int*, int) = HIDE(release_on_third);
  for (int round = 0; round < HIDE(10); ++round) {
    block[round] = round;  // faults: freed
    maybe_release(block, round);
  }
}

// A slot has only 4,032 generations.
CASE(stale_pointer_outlasts_every_generation) {
  char* stale = malloc(8);
  free(stale);
  for (int round = 0; round < 100000; ++round) {
    char* fresh = HIDE(malloc(8));
    EXPECT(fresh != stale);
    free(fresh);
  }
  HIDE(*stale);  // faults: 1-byte read
}

static int* volatile leaked;
NOINLINE static void leak_a_local(void) {
  int local = 1;
  leaked = &local;
}
CASE(use_after_return) {
  leak_a_local();
  HIDE(*leaked);  // faults: whose scope has ended
}

NOINLINE static void read_leak_from_another_frame(void) {
  int other = 2;
  HIDE(&other);
  HIDE(*leaked);  // faults: 4-byte read
}
CASE(local_slot_that_was_reused) {
  leak_a_local();
  read_leak_from_another_frame();
}

NOINLINE static void soil_the_stack(void) {
  char dirty[8192];
  memset(HIDE(dirty), 0xFF, sizeof dirty);
}
NOINLINE static void expect_zeros(const char* bytes, int size) {
  for (int index = 0; index < size; ++index) {
    EXPECT(bytes[index] == 0);
  }
}
NOINLINE static void use_fresh_locals(int size) {
  char small[24];
  char large[1000];
  char variable[size];
  expect_zeros(HIDE(small), sizeof small);
  expect_zeros(HIDE(large), sizeof large);
  expect_zeros(HIDE(variable), size);
  expect_zeros(HIDE(alloca(size)), size);
}
CASE(locals_start_as_zeros) {
  soil_the_stack();
  use_fresh_locals(HIDE(333));
}

CASE(variable_array_overrun) {
  int local[HIDE(5)];
  HIDE(local)[5] = 1;  // faults: 4-byte write at offset 20 of a local variable (20 bytes)
}

CASE(variable_arrays_end_with_their_scope) {
  char outer[HIDE(10)];
  outer[9] = 9;
  for (int round = 0; round < 1000000; ++round) {
    char inner[HIDE(100)];
    HIDE(inner)[99] = 1;
  }
  EXPECT(HIDE(outer)[9] == 9);
}

CASE(variable_array_after_its_scope) {
  {
    int inner[HIDE(4)];
    leaked = inner;
  }
  HIDE(*leaked);  // faults: 4-byte read
}

CASE(variable_array_whose_size_wraps) {
  long local[HIDE((1UL << 61) + 1)];  // faults: stack overflow
  HIDE(local);
}

NOINLINE static int recurse(int depth) { return HIDE(depth) < 0 ? 0 : HIDE(recurse(depth + 1)); }
CASE(deep_recursion) {
  recurse(0);  // faults somewhere: stack overflow
}

static int (*volatile again)(int);
static int recurse_in_registers(int depth) { return again(depth + 1) + 1; }
CASE(deep_recursion_with_no_locals) {
  again = recurse_in_registers;
  again(0);  // faults somewhere: stack overflow
}

CASE(huge_local) {
  char local[1 << 30];
  HIDE(local);  // faults somewhere: stack overflow
}

CASE(alignment_is_met_or_refused) {
  void* block = NULL;
  EXPECT(posix_memalign(&block, HIDE(1UL << 26), 8) == 0 && (unsigned long)HIDE(block) % (1UL << 26) == 0);
  EXPECT(posix_memalign(&block, HIDE(1UL << 27), 8) != 0 && HIDE(aligned_alloc(HIDE(1UL << 27), 8)) == NULL);
}
