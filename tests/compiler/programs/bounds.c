// Each kind of object and of access, at and just past its bounds.
#include <stdint.h>

#include "case.h"

struct record {
  int first;
  long middle;
  char* name;
};

CASE(last_byte_is_reachable) {
  char* block = malloc(HIDE(13));
  block[HIDE(12)] = 7;
  EXPECT(HIDE(block)[12] == 7);
}

CASE(heap_overrun) {
  int* block = malloc(72);
  block[HIDE(21)] = 1;  // faults: 4-byte write at offset 84 of a heap block (72 bytes)
}

CASE(heap_underrun) {
  int* block = malloc(72);
  HIDE(HIDE(block)[-1]);  // faults: 4-byte read at offset -4 of a heap block (72 bytes)
}

CASE(access_that_straddles_the_end) {
  char* block = malloc(7);
  HIDE(*(int*)(block + HIDE(4)));  // faults: 4-byte read at offset 4 of a heap block (7 bytes)
}

CASE(field_past_the_end) {
  struct record* record = HIDE(malloc(16));
  record->first = 1;
  record->middle = 2;
  record->name = "x";  // faults: 8-byte pointer write at offset 16 of a heap block (16 bytes)
}

CASE(index_that_reaches_another_object) {
  char* first = malloc(8);
  char* second = malloc(8);
  first[HIDE(second - first)] = 1;  // faults: 1-byte write
}

CASE(pointer_may_leave_its_object_and_return) {
  int* block = calloc(4, sizeof(int));
  int* from_one = HIDE(block - 1);
  from_one[1] = 5;
  from_one[4] = 6;
  EXPECT(HIDE(block)[0] == 5 && HIDE(block + 1000)[-997] == 6);
}

CASE(pointer_survives_an_integer) {
  int local = 41;
  const int64_t handle = HIDE((int64_t)&local);
  ++*(int*)handle;
  EXPECT(local == 42);
}

CASE(pointer_cut_to_an_int_is_not_null) {
  static char global;
  char local;
  EXPECT((int)HIDE(&global) != 0 && (int)HIDE(&local) != 0 && (int)HIDE(malloc(1)) != 0);
}

CASE(local_overrun) {
  int local[4] = {0};
  local[HIDE(4)] = 1;  // faults: 4-byte write at offset 16 of a variable (16 bytes)
  HIDE(local[HIDE(0)]);
}

static int element(const int* array, int index) {
  return array[index];  // faults: variable (16 bytes)
}
CASE(overrun_that_inlining_makes_evident) {
  const int local[4] = {1, 2, 3, HIDE(4)};
  HIDE(element(local, 5));
}

CASE(overrun_that_unrolling_makes_evident) {
  int local[4];
  for (int index = 0; index <= 4; ++index) {
    local[index] = index;  // faults: 4-byte write at offset 16 of a variable (16 bytes)
  }
  HIDE(local[0] + local[3]);
}

static int table[8];
CASE(global_overrun) {
  table[HIDE(8)] = 1;  // faults: 4-byte write at offset 32 of global "table" (32 bytes)
  HIDE(table[HIDE(0)]);
}

CASE(write_to_a_literal) {
  char* text = "constant";
  text[0] = 'C';  // faults: 1-byte write
}

CASE(null_pointer) {
  const struct record* nothing = NULL;
  HIDE(nothing->middle);  // faults: null pointer
}

CASE(function_is_not_data) {
  HIDE(*(const char*)HIDE(null_pointer));  // faults: 1-byte read
}

CASE(vectorised_loop_stops_at_the_first_bad_element) {
  const int* block = calloc(1001, sizeof(int));
  int sum = 0;
  for (int index = 0, count = HIDE(2000); index < count; ++index) {
    sum += block[index];  // faults: 4-byte read at offset 4004 of a heap block (4004 bytes)
  }
  HIDE(sum);
}

CASE(strided_loop_backwards) {
  const long* block = calloc(100, sizeof(long));
  long sum = 0;
  for (long index = 0, step = HIDE(-7L), count = HIDE(16L); index < count; ++index) {
    sum += block[99 + index * step];  // faults: 8-byte read at offset -48 of a heap block (800 bytes)
  }
  HIDE(sum);
}

CASE(loop_whose_span_wraps_round) {
  const char* block = calloc(16, 1);
  long sum = 0;
  for (unsigned long index = 0, step = HIDE(1UL << 58), count = HIDE(65UL); index < count; ++index) {
    sum += block[index * step];  // faults: 1-byte read
  }
  HIDE(sum);
}

CASE(loop_that_leaves_before_the_end) {
  char* block = memset(malloc(10), 1, 10);
  block[9] = 0;
  long index = 0;
  for (const long count = HIDE(1000L); index < count && block[index] != 0; ++index) {
  }
  EXPECT(index == 9);
}

CASE(copy_overrun) {
  char* block = malloc(20);
  memcpy(block, "0123456789012345678901234", HIDE(21));  // faults: 21-byte write at offset 0 of a heap block (20 bytes)
}

CASE(fill_of_huge_size) {
  char* block = malloc(20);
  memset(block + 4, 0, HIDE(SIZE_MAX - 1));  // faults: write at offset 4 of a heap block (20 bytes)
}

CASE(empty_copy_needs_no_object) { memmove(HIDE((char*)NULL), HIDE((char*)NULL), HIDE(0)); }

CASE(comparison_overrun) {
  HIDE(memcmp(calloc(8, 1), calloc(9, 1), HIDE(9)));  // faults: 9-byte read at offset 0 of a heap block (8 bytes)
}

CASE(search_stops_at_its_match) {
  const char* text = HIDE("abc");
  EXPECT(memchr(text, 'c', HIDE(SIZE_MAX)) == text + 2 && memchr(text, 'z', HIDE(4)) == NULL);
}

CASE(search_overrun) {
  HIDE(memchr(calloc(8, 1), 'z', HIDE(9)));  // faults: 1-byte read at offset 8 of a heap block (8 bytes)
}

CASE(routine_called_through_its_address) {
  void* (*const copy)(void*, const void*, size_t) = HIDE(memcpy);
  char* block = malloc(4);
  EXPECT(copy(block, "abc", 4) == block && block[2] == 'c');
  copy(block, "abcd", 5);  // faults: 5-byte write at offset 0 of a heap block (4 bytes)
}

// The back end once took the instance's table for the thread block when it knew the pointer.
CASE(slot_of_a_constant_pointer) {
  unsigned long __cheri_jni_readable(const void*);
  EXPECT(__cheri_jni_readable(&table[2]) == 24 && __cheri_jni_readable(NULL) == 0);
}

CASE(atomic_overrun) {
  long* word = malloc(4);
  __atomic_fetch_add(word, 1, __ATOMIC_SEQ_CST);  // faults: 8-byte write at offset 0 of a heap block (4 bytes)
}

CASE(read_beside_a_write) {
  int* block = HIDE(malloc(8));
  block[0] = 1;
  HIDE(block[2]);  // faults: 4-byte read at offset 8 of a heap block (8 bytes)
}

NOINLINE static long sum_of_columns(const int* matrix, long width, long rows, long columns) {
  long sum = 0;
  for (long column = 0; column < columns; ++column) {
    for (long row = 0; row < rows; ++row) {
      sum = sum * 3 + matrix[row * width - column];  // faults: 4-byte read at offset -4 of a heap block (400 bytes)
    }
  }
  return sum;
}
CASE(nest_of_loops_stops_at_the_first_bad_element) {
  sum_of_columns((int*)calloc(100, sizeof(int)) + 9, HIDE(10), HIDE(10), HIDE(11));
}

CASE(nest_of_loops_reaches_every_corner) {
  int* matrix = calloc(100, sizeof(int));
  matrix[90] = 1;
  EXPECT(sum_of_columns(matrix + 9, HIDE(10), HIDE(10), HIDE(10)) == 1);
  EXPECT(sum_of_columns(matrix + 99, HIDE(-10), HIDE(10), HIDE(10)) == 19683);
  EXPECT(sum_of_columns(NULL, HIDE(10), HIDE(0), HIDE(10)) == 0);
}
