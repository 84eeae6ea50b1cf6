// What newlib's maths library leaves to each processor.
#include <fenv.h>
#include <math.h>
#include <stdint.h>

#include "sandbox-classes/libc/host.h"

double __ieee754_sqrt(double value) { return __builtin_sqrt(value); }
float __ieee754_sqrtf(float value) { return __builtin_sqrtf(value); }

int fegetround(void) { return FE_TONEAREST; }

int fesetround(int mode) {
  if (mode != FE_TONEAREST) {
    unsupported("change the rounding mode");
  }
  return mode != FE_TONEAREST;
}

// newlib's fma rounds twice. This one adds in 128-bit integers, where the product is exact and the bits that fall off
// the smaller term are kept as one sticky bit. The result has 64 bits, the last of them sticky too, so narrowing it to
// double or float is the only rounding.
struct term {
  __int128 significand;
  int exponent;
};

static struct term split(double value) {
  int exponent = 0;
  const int64_t significand = (int64_t)(frexp(value, &exponent) * 0x1p53);
  return (struct term){significand, exponent - 53};
}

static __int128 shift_sticky(__int128 value, int bits) {
  bits = bits < 127 ? bits : 127;
  return value >> bits | (((unsigned __int128)value & (((unsigned __int128)1 << bits) - 1)) != 0);
}

static long double fuse(double left, double right, double addend) {
  if (!isfinite(left) || !isfinite(right) || !isfinite(addend) || left == 0 || right == 0) {
    return (long double)left * right + addend;
  }
  const struct term first = split(left);
  const struct term second = split(right);
  const struct term third = split(addend);
  const struct term product = {first.significand * second.significand * (1 << 19),
                               first.exponent + second.exponent - 19};
  const struct term added = {third.significand * ((__int128)1 << 72),
                             addend == 0 ? product.exponent : third.exponent - 72};
  int exponent = product.exponent > added.exponent ? product.exponent : added.exponent;
  __int128 sum = shift_sticky(product.significand, exponent - product.exponent) +
                 shift_sticky(added.significand, exponent - added.exponent);
  for (; sum != (int64_t)sum; ++exponent) {
    sum = shift_sticky(sum, 1);
  }
  return scalbnl((int64_t)sum, exponent);
}

double fma(double left, double right, double addend) { return (double)fuse(left, right, addend); }
float fmaf(float left, float right, float addend) { return (float)fuse(left, right, addend); }
