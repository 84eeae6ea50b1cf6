// What compiled code asks the library to do for it.
#include <complex.h>
#include <math.h>

#include "transcript.h"

static __int128 random_wide(void) {
  const unsigned __int128 high = next_random();
  const __int128 value = (__int128)(high << 64 | next_random());
  return value >> next_random() % 127;
}

static void print_wide(__int128 value) { printf("%016lx%016lx ", (uint64_t)(value >> 64), (uint64_t)value); }

void arithmetic(void) {
  for (int round = 0; round < 200; ++round) {
    const __int128 left = random_wide();
    const __int128 right = random_wide() | 1;
    print_wide(left / right);
    print_wide(left % right);
    print_wide((__int128)((unsigned __int128)left / right));
    print_wide((__int128)((unsigned __int128)left % right));
    print_wide((__int128)((double)left * 0.7));
    printf("%.9g %.17g %.21Lg %.17g\n", (float)left, (double)left, (long double)left, (double)(unsigned __int128)left);
  }
  static const volatile double parts[] = {0, 1, -2, INFINITY, NAN};
  for (size_t i = 0; i < 625; ++i) {
    const double complex left = __builtin_complex((double)parts[i % 5], (double)parts[i / 5 % 5]);
    const double complex right = __builtin_complex((double)parts[i / 25 % 5], (double)parts[i / 125]);
    const double complex results[] = {left * right, left / right};
    for (size_t j = 0; j < COUNT(results); ++j) {
      const double real = creal(results[j]);
      const double imaginary = cimag(results[j]);
      if (isfinite(real) && isfinite(imaginary)) {
        printf("%g %g\n", real + 0.0, imaginary + 0.0);
      } else {
        puts(isinf(real) || isinf(imaginary) ? "infinite" : "not a number");
      }
    }
  }
}
