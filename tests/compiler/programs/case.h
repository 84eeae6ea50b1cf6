// A program is a set of cases, and runs the one that its argument names. A case must return normally, unless one of its
// lines, or of the functions just before it, ends in a comment "faults: MESSAGE".
#ifndef TESTS_COMPILER_PROGRAMS_CASE_H
#define TESTS_COMPILER_PROGRAMS_CASE_H

#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

static struct {
  const char* name;
  void (*run)(void);
} cases[64];
static int case_count;

#define CASE(title)                                            \
  static void title(void);                                     \
  __attribute__((constructor)) static void add_##title(void) { \
    cases[case_count].name = #title;                           \
    cases[case_count++].run = title;                           \
  }                                                            \
  static void title(void)

// The stack trace says which one failed.
#define EXPECT(condition) ((condition) ? (void)0 : abort())

// Hides a value from the optimiser, and makes it count as used.
#define HIDE(value)                                               \
  ({                                                              \
    __typeof__(1 ? (value) : (value)) volatile hidden_ = (value); \
    hidden_;                                                      \
  })

int main(int count, char** arguments) {
  for (int index = 0; count == 2 && index < case_count; ++index) {
    if (strcmp(cases[index].name, arguments[1]) == 0) {
      cases[index].run();
      return 0;
    }
  }
  return 2;
}

#endif
