// printf, scanf, and converting numbers.
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <wchar.h>

#include "transcript.h"

static void print_floats(void) {
  static const double edges[] = {0,    -0.0, 0.5,  1.5,    2.5,     0.05,    0.096,   9.5,          999999.5, 0.0001,
                                 1e-5, 1e15, 1e23, 0.0004, DBL_MAX, DBL_MIN, 99.9999, DBL_TRUE_MIN, INFINITY, NAN};
  for (size_t i = 0; i < COUNT(edges); ++i) {
    const double x = edges[i];
    printf("%f %.0f %.1f %.3f %e %.0e %g %.1g %+G %012.4f|%-12.2e|%.70f\n", x, x, x, x, x, x, x, x, -x, x, x, x);
  }
  for (int i = 0; i < 300; ++i) {
    const int precision = (int)(next_random() % 60);
    const double x = i % 2 ? random_double() : ldexp((double)(next_random() % 100000), -(int)(next_random() % 30));
    printf("%.*f %.*e %.*g %.17g\n", precision % 12, x, precision, x, precision, x, x);
  }
  printf("%Lf %.25Lg %Le %Lg %.5000Lf\n", LDBL_MAX, 1.0L / 3, LDBL_TRUE_MIN, -2.5L, 0x1p-16000L);
  printf("%a %.2A %#.0f %#g\n", 0.1, 255.9, 3.0, 1.0);
}

static void read_numbers(void) {
  static const char* const texts[] = {"0", "-12x",  " +0x1fp2", "077",      "9223372036854775808",     "1e400",
                                      "z", "1e-5f", "infinity", "4.9e-324", "2.2250738585072011e-308", ".5.5"};
  for (size_t i = 0; i < COUNT(texts); ++i) {
    char* integer_end = NULL;
    char* float_end = NULL;
    errno = 0;
    const long integer = strtol(texts[i], &integer_end, 0);
    const int error = errno;
    const double value = strtod(texts[i], &float_end);
    printf("%ld %d [%s] %.17g [%s] %.9g %.21Lg %llu\n", integer, error, integer_end, value, float_end,
           strtof(texts[i], NULL), strtold(texts[i], NULL), strtoull(texts[i], NULL, 10));
  }
  for (int i = 0; i < 200; ++i) {
    char text[40];
    snprintf(text, sizeof text, "%.*e", (int)(next_random() % 25), random_double());
    printf("%s %.17g\n", text, strtod(text, NULL));
  }
  int number = 0;
  int used = 0;
  char word[8];
  char set[8];
  double real = 0;
  long double wide = 0;
  size_t size = 0;
  SHOW(sscanf("-7 abcdefghi 2.5e3 0.1 ff", "%d %7s%[a-z] %lf %Lf %zx%n", &number, word, set, &real, &wide, &size,
              &used));
  printf("%d %s %s %g %.20Lg %zu %d\n", number, word, set, real, wide, size, used);
  SHOW(sscanf("1 2", "%2$d %1$d", &number, &used) * 100 + number * 10 + used);
  SHOW(sscanf("", "%d", &number));
}

void formats(void) {
  printf("%d %u %ld %lld %zu %td %jd %hhd %hu\n", INT_MIN, UINT_MAX, LONG_MIN, LLONG_MAX, SIZE_MAX, (ptrdiff_t)-1,
         INTMAX_MAX, 200, 70000);
  printf("%#x %#o %+d % d %05d %-5d| %.3d %*d %c %% %" PRIu64 " %" PRId32 "\n", 255, 8, 1, 2, -3, 4, 5, -4, 6, 'c',
         UINT64_MAX, INT32_MIN);
  printf("%2$s %1$d %3$.1f\n", 1, "two", 3.0);
  const char unterminated[3] = {'a', 'b', 'c'};
  printf("é [%.3s] [%5.2s] [%ls]\n", unterminated, "xyz", L"wide");
  char small[4];
  SHOW(snprintf(small, sizeof small, "%d", 123456));
  SHOW_TEXT(small);
  SHOW(snprintf(NULL, 0, "%s", "measured"));
  char* made = NULL;
  SHOW(asprintf(&made, "%300d", 1));
  free(made);
  wchar_t wide[16];
  SHOW(swprintf(wide, COUNT(wide), L"%d %.2f %s", 4, 0.125, "bytes"));
  printf("%ls\n", wide);
  SHOW(_Generic((int32_t)0, int: sizeof(off_t), default: 0));
  print_floats();
  read_numbers();
}
