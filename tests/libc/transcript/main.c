#include <string.h>

#include "transcript.h"

void show_integer(const char* expression, long value) { printf("%s = %ld\n", expression, value); }
void show_text(const char* expression, const char* value) { printf("%s = [%s]\n", expression, value ?: "NULL"); }
void show_error(const char* expression, long value) { printf("%s = %ld, errno %d\n", expression, value, errno); }

uint64_t next_random(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return state ^ state >> 29;
}

double random_double(void) {
  const uint64_t bits = next_random() & ~(1UL << 52);  // Finite.
  double value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

int main(int count, char** arguments) {
  static const struct {
    const char* name;
    void (*run)(void);
  } topics[] = {{"arithmetic", arithmetic}, {"calendar", calendar}, {"control", control}, {"files", files},
                {"formats", formats},       {"maths", maths},       {"memory", memory},   {"network", network},
                {"streams", streams},       {"strings", strings},   {"threads", threads}, {"habits", habits},
                {"locales", locales},       {"zones", zones}};
  for (size_t i = 0; count == 2 && i < COUNT(topics); ++i) {
    if (strcmp(arguments[1], topics[i].name) == 0) {
      topics[i].run();
      return 0;
    }
  }
  return 2;
}
