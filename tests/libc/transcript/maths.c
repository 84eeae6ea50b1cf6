// A line that starts with "~" holds a result that may differ from glibc's in its last bits.
#include <complex.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "transcript.h"

#define NAMED(function) {#function, function, function##f}

struct function {
  const char* name;
  double (*wide)(double);
  float (*narrow)(float);
};

static const struct function inexact[] = {
    NAMED(sin),  NAMED(cos),   NAMED(tan),   NAMED(asin), NAMED(acos), NAMED(atan),  NAMED(sinh),
    NAMED(cosh), NAMED(tanh),  NAMED(asinh), NAMED(exp),  NAMED(exp2), NAMED(expm1), NAMED(log),
    NAMED(log2), NAMED(log10), NAMED(cbrt),  NAMED(erf),  NAMED(erfc), NAMED(log1p), NAMED(tgamma)};
static const struct function exact[] = {NAMED(sqrt),  NAMED(floor), NAMED(ceil), NAMED(trunc),
                                        NAMED(round), NAMED(rint),  NAMED(fabs), NAMED(logb)};

static double moderate(void) { return ldexp((double)(int32_t)next_random(), -28 - (int)(next_random() % 6)); }
static double any_nan(double value) { return isnan(value) ? NAN : value; }

static void long_doubles(void) {
  for (int i = 0; i < 60; ++i) {
    const long double x = i < 20 ? (i - 10) * 0.5L : ldexpl((int64_t)next_random(), -(int)(next_random() % 70));
    long double whole = 0;
    int exponent = 0;
    const long double fraction = modfl(x, &whole);
    const long double significand = frexpl(x, &exponent);
    printf("%.21Lg %.21Lg %.21Lg %.21Lg %.21Lg %.21Lg %.21Lg %.21Lg %d %.21Lg %.21Lg\n", floorl(x), ceill(x), roundl(x),
           rintl(x), whole, fraction, fmodl(x, 0.3L), significand, exponent, scalbnl(x, -16440), sqrtl(fabsl(x)));
  }
}

void maths(void) {
  for (int round = 0; round < 12; ++round) {
    const double x = round == 0 ? 2.5 : moderate();
    const double y = moderate();
    for (size_t i = 0; i < COUNT(inexact); ++i) {
      printf("~ %s 53 %.17g\n", inexact[i].name, any_nan(inexact[i].wide(x)));
      printf("~ %sf 24 %.9g\n", inexact[i].name, any_nan(inexact[i].narrow((float)x)));
    }
    for (size_t i = 0; i < COUNT(exact); ++i) {
      printf("%s %.17g %.9g\n", exact[i].name, any_nan(exact[i].wide(x)), any_nan(exact[i].narrow((float)x)));
    }
    printf("~ pow 53 %.17g\n~ atan2 53 %.17g\n~ hypot 53 %.17g\n", pow(fabs(x), y), atan2(x, y), hypot(x, y));
    printf("~ cexp 53 %.17g\n~ csqrt 53 %.17g\n", cimag(cexp(x + y * I)), creal(csqrt(x + y * I)));
    printf("%.17g %.17g %ld %.17g\n", fmod(x, y), remainder(x, y), lround(x * 1e9), nextafter(x, y));
  }
  for (int round = 0; round < 600; ++round) {
    const double x = round % 3 ? moderate() / 3 : random_double();
    const double y = round % 3 ? moderate() / 7 : random_double();
    const double z = round % 2 ? -x * y : ldexp(moderate(), (int)(next_random() % 200) - 100);
    printf("%.17g %.9g\n", any_nan(fma(x, y, z)), any_nan(fmaf((float)x, (float)y, (float)z)));
  }
  SHOW_ERROR(isnan(sqrt(-1)) != 0);
  SHOW_ERROR(isinf(log(0)) != 0);
  SHOW_ERROR(isinf(exp(1000)) != 0);
  long_doubles();
  SHOW(rand());
  srand(4000000000U);
  SHOW(random());
  srand48(7);
  SHOW(lrand48());
}
