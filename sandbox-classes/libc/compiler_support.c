// Arithmetic that the processor lacks, under the names that LLVM calls it by.
#include <math.h>
#include <stdint.h>

typedef __int128 signed128;
typedef unsigned __int128 unsigned128;

static int significant_bits(unsigned128 value) {
  const uint64_t high = value >> 64;
  return high != 0 ? 128 - __builtin_clzl(high) : (value != 0 ? 64 - __builtin_clzl((uint64_t)value) : 0);
}

static unsigned128 magnitude(signed128 value) { return value < 0 ? -(unsigned128)value : (unsigned128)value; }

unsigned128 __udivti3(unsigned128 dividend, unsigned128 divisor) {
  if (divisor == 0 || (dividend | divisor) >> 64 == 0) {
    return (uint64_t)dividend / (uint64_t)divisor;
  }
  unsigned128 quotient = 0;
  for (int shift = significant_bits(dividend) - significant_bits(divisor); shift >= 0; --shift) {
    const int fits = dividend >= divisor << shift;
    dividend -= fits ? divisor << shift : 0;
    quotient = quotient << 1 | fits;
  }
  return quotient;
}

signed128 __divti3(signed128 dividend, signed128 divisor) {
  const unsigned128 quotient = __udivti3(magnitude(dividend), magnitude(divisor));
  return (signed128)((dividend < 0) != (divisor < 0) ? -quotient : quotient);
}

unsigned128 __umodti3(unsigned128 dividend, unsigned128 divisor) {
  return dividend - __udivti3(dividend, divisor) * divisor;
}

signed128 __modti3(signed128 dividend, signed128 divisor) {
  return (signed128)(dividend - (unsigned128)__divti3(dividend, divisor) * divisor);
}

// Both halves fit a long double exactly, so their sum rounds once.
long double __floatuntixf(unsigned128 value) { return (uint64_t)(value >> 64) * 0x1p64L + (uint64_t)value; }

// Keeps 64 bits, the last of them sticky, so that narrowing the result is the only rounding.
static long double exactly_enough(unsigned128 value) {
  const int excess = significant_bits(value) - 64;
  const unsigned128 dropped = excess > 0 ? ((unsigned128)1 << excess) - 1 : 0;
  return __floatuntixf((value & dropped) != 0 ? (value & ~dropped) | (dropped + 1) : value);
}

double __floatuntidf(unsigned128 value) { return (double)exactly_enough(value); }
float __floatuntisf(unsigned128 value) { return (float)exactly_enough(value); }
long double __floattixf(signed128 value) { return (value < 0 ? -1.0L : 1.0L) * __floatuntixf(magnitude(value)); }
double __floattidf(signed128 value) { return (value < 0 ? -1.0 : 1.0) * __floatuntidf(magnitude(value)); }
float __floattisf(signed128 value) { return (value < 0 ? -1.0F : 1.0F) * __floatuntisf(magnitude(value)); }

unsigned128 __fixunsxfti(long double value) {
  if (!(value >= 1 && value < 0x1p128L)) {
    return value >= 1 ? ~(unsigned128)0 : 0;
  }
  const uint64_t high = (uint64_t)(value * 0x1p-64L);
  return (unsigned128)high << 64 | (uint64_t)(value - high * 0x1p64L);
}

signed128 __fixxfti(long double value) { return (signed128)(value < 0 ? -__fixunsxfti(-value) : __fixunsxfti(value)); }
unsigned128 __fixunsdfti(double value) { return __fixunsxfti(value); }
unsigned128 __fixunssfti(float value) { return __fixunsxfti(value); }
signed128 __fixdfti(double value) { return __fixxfti(value); }
signed128 __fixsfti(float value) { return __fixxfti(value); }

#define DEFINE_POWER(name, type)                                                                 \
  type name(type base, int exponent) {                                                           \
    type result = 1;                                                                             \
    for (unsigned bits = exponent < 0 ? -(unsigned)exponent : exponent; bits != 0; bits >>= 1) { \
      result *= bits & 1 ? base : 1;                                                             \
      base *= base;                                                                              \
    }                                                                                            \
    return exponent < 0 ? 1 / result : result;                                                   \
  }
DEFINE_POWER(__powisf2, float)
DEFINE_POWER(__powidf2, double)
DEFINE_POWER(__powixf2, long double)

// C's rule is that a complex number with an infinite part is infinite, even if the other part is NaN. When the plain
// formulas lose that, they are applied again to the operands' directions.
static long double direction(long double part) { return copysignl(isinf(part) ? 1 : 0, part); }
static long double or_zero(long double part) { return isnan(part) ? copysignl(0, part) : part; }

static _Complex long double product(long double a, long double b, long double c, long double d, long double scale) {
  return __builtin_complex(scale * (a * c - b * d), scale * (a * d + b * c));
}

static int is_lost(_Complex long double value) { return isnan(__real__ value) && isnan(__imag__ value); }

_Complex long double __mulxc3(long double a, long double b, long double c, long double d) {
  const _Complex long double result = product(a, b, c, d, 1);
  const int left_infinite = isinf(a) || isinf(b);
  const int right_infinite = isinf(c) || isinf(d);
  if (!is_lost(result) || !(left_infinite || right_infinite)) {
    return result;
  }
  return product(left_infinite ? direction(a) : or_zero(a), left_infinite ? direction(b) : or_zero(b),
                 right_infinite ? direction(c) : or_zero(c), right_infinite ? direction(d) : or_zero(d), INFINITY);
}

_Complex long double __divxc3(long double a, long double b, long double c, long double d) {
  // Scaling by a power of two is exact, and keeps the squares in range.
  int scale = 0;
  frexpl(fmaxl(fabsl(c), fabsl(d)), &scale);
  c = scalbnl(c, -scale);
  d = scalbnl(d, -scale);
  const long double norm = c * c + d * d;
  const _Complex long double result =
      __builtin_complex(scalbnl((a * c + b * d) / norm, -scale), scalbnl((b * c - a * d) / norm, -scale));
  if (!is_lost(result)) {
    return result;
  }
  if (norm == 0) {
    return __builtin_complex(copysignl(INFINITY, c) * a, copysignl(INFINITY, c) * b);
  }
  if ((isinf(a) || isinf(b)) && isfinite(norm)) {
    return product(direction(a), direction(b), c, -d, INFINITY);
  }
  if ((isinf(c) || isinf(d)) && isfinite(a) && isfinite(b)) {
    return product(a, b, direction(c), -direction(d), 0);
  }
  return result;
}

_Complex double __muldc3(double a, double b, double c, double d) { return __mulxc3(a, b, c, d); }
_Complex double __divdc3(double a, double b, double c, double d) { return __divxc3(a, b, c, d); }
_Complex float __mulsc3(float a, float b, float c, float d) { return __mulxc3(a, b, c, d); }
_Complex float __divsc3(float a, float b, float c, float d) { return __divxc3(a, b, c, d); }
