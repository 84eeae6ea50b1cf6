// The decimal digits of floating-point numbers, for printf. newlib's own long double version is wrong after 42 digits.
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "sandbox-classes/libc/extended.h"

enum {
  LIMB = 1000000000,
  LIMB_DIGITS = 9,
  SIGNIFICANT_DIGITS_MODE = 2,  // The other mode counts digits after the point.
};

// 1 for NaN, 2 for infinity, otherwise 0.
int _ldcheck(const long double* value) { return __builtin_isnan(*value) ? 1 : (__builtin_isinf(*value) ? 2 : 0); }

// Writes significand * factor^power in base LIMB, lowest limb first, and returns the number of limbs.
static int expand(uint32_t* limbs, uint64_t significand, unsigned factor, int power) {
  int count = 0;
  for (; significand != 0; significand /= LIMB) {
    limbs[count++] = significand % LIMB;
  }
  while (power > 0) {
    uint64_t multiplier = 1;
    for (; power > 0 && multiplier * factor < LIMB; --power) {
      multiplier *= factor;
    }
    uint64_t carry = 0;
    for (int i = 0; i < count; ++i, carry /= LIMB) {
      carry += limbs[i] * multiplier;
      limbs[i] = carry % LIMB;
    }
    if (carry != 0) {
      limbs[count++] = carry;
    }
  }
  return count;
}

// The digits must outlive the call, so each thread keeps one buffer. Only a long number makes it allocate.
static char* result_buffer(size_t size) {
  static _Thread_local char small[128];
  static _Thread_local char* large;
  free(large);
  large = size > sizeof small ? malloc(size) : NULL;
  if (size > sizeof small && large == NULL) {
    abort();  // printf has no way to hear of it.
  }
  return large != NULL ? large : small;
}

// Rounds to `keep` digits, ties to even, and returns how many are left without trailing zeros.
static int round_digits(char* digits, int count, long keep, int* point) {
  while (digits[count - 1] == '0') {
    --count;
  }
  if (keep >= count) {
    return count;
  }
  if (keep < 0) {
    return 0;
  }
  const bool odd = keep > 0 && digits[keep - 1] % 2 == 1;
  const bool up = digits[keep] > '5' || (digits[keep] == '5' && (count > keep + 1 || odd));
  count = (int)keep;
  while (count > 0 && digits[count - 1] == (up ? '9' : '0')) {
    --count;
  }
  if (up && count == 0) {
    digits[count++] = '0';
    ++*point;
  }
  if (up) {
    ++digits[count - 1];
  }
  return count;
}

// As dtoa: the value is 0.DIGITS times ten to the `point`. printf pads the result with zeros to the precision, in
// place.
char* _ldtoa_r(struct _reent* state, long double value, int mode, int precision, int* point, int* negative,
               char** end) {
  const union extended parts = {value};
  *negative = parts.negative;
  if (value == 0) {
    char* result = result_buffer((size_t)precision + 2);
    *point = 1;
    *end = stpcpy(result, "0");
    return result;
  }

  // m * 2^-k is exactly m * 5^k with the point moved k places. Each factor adds less than one digit.
  const int zeros = __builtin_ctzl(parts.significand);
  const int exponent = (parts.exponent == 0 ? 1 : parts.exponent) - EXTENDED_BIAS - 63 + zeros;
  uint32_t limbs[abs(exponent) / LIMB_DIGITS + 4];
  const int limb_count = expand(limbs, parts.significand >> zeros, exponent < 0 ? 5 : 2, abs(exponent));

  char text[limb_count * LIMB_DIGITS];
  char* digits = text + sizeof text;
  for (int i = 0; i < limb_count; ++i) {
    for (int place = 0; place < LIMB_DIGITS && (limbs[i] != 0 || i + 1 < limb_count); ++place, limbs[i] /= 10) {
      *--digits = (char)('0' + limbs[i] % 10);
    }
  }
  int count = (int)(text + sizeof text - digits);
  *point = count + (exponent < 0 ? exponent : 0);

  const long keep = mode == SIGNIFICANT_DIGITS_MODE ? (precision > 0 ? precision : 1) : (long)*point + precision;
  count = round_digits(digits, count, keep, point);
  if (count == 0) {
    *point = -precision;
  }
  char* result = result_buffer((keep > 0 ? keep : 0) + 2);
  *end = mempcpy(result, digits, count);
  **end = '\0';
  return result;
}
