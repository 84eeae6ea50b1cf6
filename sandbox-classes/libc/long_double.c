// The long double functions that have exact results. newlib has none for the x87's format.
#include <float.h>
#include <math.h>

#include "sandbox-classes/libc/extended.h"

long double fabsl(long double value) { return __builtin_fabsl(value); }
long double copysignl(long double value, long double sign) { return __builtin_copysignl(value, sign); }
long double sqrtl(long double value) { return __builtin_sqrtl(value); }
long double fmaxl(long double left, long double right) { return isnan(left) || left < right ? right : left; }
long double fminl(long double left, long double right) { return isnan(left) || right < left ? right : left; }
long double nearbyintl(long double value) { return rintl(value); }
long double ldexpl(long double value, int exponent) { return scalbnl(value, exponent); }

// From 2^63 up there are no bits for a fraction, so adding that much rounds it away.
long double rintl(long double value) {
  const long double size = fabsl(value);
  return size < 0x1p63L ? copysignl(size + 0x1p63L - 0x1p63L, value) : value;
}

long double floorl(long double value) {
  const long double nearest = rintl(value);
  return nearest > value ? nearest - 1 : nearest;
}

long double ceill(long double value) { return -floorl(-value); }
long double truncl(long double value) { return copysignl(floorl(fabsl(value)), value); }

long double roundl(long double value) {
  const long double whole = truncl(value);
  return fabsl(value - whole) >= 0.5L ? whole + copysignl(1, value) : whole;
}

long double modfl(long double value, long double* whole) {
  *whole = truncl(value);
  return copysignl(isinf(value) ? 0 : value - *whole, value);
}

long double frexpl(long double value, int* exponent) {
  *exponent = 0;
  if (value == 0 || !isfinite(value)) {
    return value;
  }
  const int boost = fabsl(value) < LDBL_MIN ? 64 : 0;
  union extended parts = {boost != 0 ? value * 0x1p64L : value};
  *exponent = parts.exponent - (EXTENDED_BIAS - 1) - boost;
  parts.exponent = EXTENDED_BIAS - 1;
  return parts.value;
}

long double scalbnl(long double value, int exponent) {
  if (value == 0 || !isfinite(value)) {
    return value;
  }
  int own = 0;
  union extended parts = {frexpl(value, &own)};
  const long biased = (long)own + exponent + EXTENDED_BIAS - 1;
  if (biased >= EXTENDED_SPECIAL) {
    return copysignl(HUGE_VALL, value);
  }
  if (biased > 0) {
    parts.exponent = biased;
    return parts.value;
  }
  parts.exponent = biased > -128 ? biased + 128 : 1;
  return parts.value * 0x1p-128L;  // The only step that rounds.
}

// Long division, in which every subtraction is exact.
long double fmodl(long double dividend, long double divisor) {
  if (!isfinite(dividend) || isnan(divisor) || divisor == 0) {
    return NAN;
  }
  long double rest = fabsl(dividend);
  divisor = fabsl(divisor);
  while (rest >= divisor) {
    int rest_exponent = 0;
    int divisor_exponent = 0;
    const int too_large = frexpl(rest, &rest_exponent) < frexpl(divisor, &divisor_exponent);
    rest -= scalbnl(divisor, rest_exponent - divisor_exponent - too_large);
  }
  return copysignl(rest, dividend);
}
