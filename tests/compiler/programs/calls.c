// Calls through pointers, calls that disagree with their callee, and arguments in memory.
#include <stdarg.h>

#include "case.h"

struct large {
  long words[5];
};
struct mixed {
  double real;
  int whole;
};

static int twice(int number) { return 2 * number; }
static int length_of(const char* text) { return (int)strlen(text); }

CASE(call_through_a_pointer) { EXPECT(HIDE(twice)(21) == 42); }

CASE(call_of_null) {
  HIDE((int (*)(int))NULL)(1);  // faults: call
}

CASE(call_of_data) {
  HIDE((int (*)(int))malloc(8))(1);  // faults: call
}

CASE(call_into_the_middle_of_a_function) {
  ((int (*)(int))((char*)HIDE(twice) + 1))(1);  // faults: call
}

CASE(call_with_other_parameters) {
  ((int (*)(double, int))HIDE(twice))(1, 2);  // faults: call
}

CASE(call_with_another_kind_of_result) {
  HIDE(((double (*)(int))HIDE(twice))(1));  // faults: call
}

CASE(casts_that_real_programs_make) {
  ((void (*)(void*))HIDE(length_of))("ignored");
  EXPECT(((int (*)(long))HIDE(length_of))((long)"four") == 4);
  int (*const unprototyped)() = HIDE(twice);
  EXPECT(unprototyped(4) == 8);
}

NOINLINE static long third(long first, long second, long last) { return HIDE(first + second) * 0 + last; }
CASE(missing_arguments_are_zero) { EXPECT(((long (*)(long))third)(1) == 0); }

NOINLINE static struct large reversed(struct large value) {
  const long first = value.words[0];
  value.words[0] = value.words[4];
  value.words[4] = first;
  return value;
}
CASE(structures_pass_by_value) {
  const struct large original = {{1, 2, 3, 4, HIDE(5)}};
  const struct large result = HIDE(reversed)(original);
  EXPECT(result.words[0] == 5 && result.words[4] == 1 && HIDE(&original)->words[0] == 1);
}

CASE(structure_argument_is_copied_with_a_check) {
  HIDE(reversed)(*(struct large*)calloc(39, 1));  // faults: 40-byte read at offset 0 of a heap block (39 bytes)
}

CASE(structure_result_is_written_with_a_check) {
  const struct large original = {{0}};
  ((void (*)(void*, const void*))HIDE(reversed))(malloc(8), &original);  // faults somewhere: write at offset
}

static double sum_of_kinds(const char* kinds, ...) {
  va_list list;
  va_list copy;
  va_start(list, kinds);
  va_copy(copy, list);
  double sum = 0;
  for (; *kinds != '\0'; ++kinds) {
    switch (*kinds) {
      case 'i':
        sum += va_arg(copy, int);  // faults: 4-byte read at offset 16 of a local variable (16 bytes)
        break;
      case 'd':
        sum += va_arg(copy, double);
        break;
      case 'x':
        sum += (double)va_arg(copy, long double);
        break;
      case 'l':
        sum += (double)va_arg(copy, struct large).words[4];
        break;
      default:
        sum += va_arg(copy, struct mixed).whole;
    }
  }
  va_end(copy);
  va_end(list);
  return sum;
}
CASE(too_few_variadic_arguments) { HIDE(sum_of_kinds(HIDE("iii"), 1, 2)); }

CASE(variadic_arguments_of_every_kind) {
  const struct large large = {{0, 0, 0, 0, 8}};
  const struct mixed mixed = {0.5, 16};
  EXPECT(HIDE(sum_of_kinds)("ixdlmiiiiiix", -1, 2.0L, 4.0, large, mixed, 1, 1, 1, 1, 1, 1, 32.0L) == 67);
  EXPECT(HIDE(sum_of_kinds)("") == 0);
}

struct aligned_pair {
  _Alignas(16) double real;
  long whole;
};
static void expect_aligned_arguments(int skipped, ...) {
  va_list list;
  va_start(list, skipped);
  while (skipped-- > 0) {
    va_arg(list, int);
  }
  EXPECT(va_arg(list, __int128) == (__int128)5 << 64 && va_arg(list, int) == 6);
  EXPECT(va_arg(list, struct aligned_pair).whole == 7 && va_arg(list, long double) == 8);
  va_end(list);
}
CASE(variadic_arguments_that_are_aligned) {
  const struct aligned_pair pair = {0, 7};
  HIDE(expect_aligned_arguments)(1, 0, (__int128)5 << 64, 6, pair, 8.0L);
  HIDE(expect_aligned_arguments)(7, 0, 0, 0, 0, 0, 0, 0, (__int128)5 << 64, 6, pair, 8.0L);
}
