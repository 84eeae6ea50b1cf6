// Does what its first argument says, with its second.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((noinline)) static void poke(volatile char* bytes, int index) { bytes[index] = 1; }

int main(int count, char** arguments) {
  const char* action = arguments[1];
  const int number = count > 2 ? atoi(arguments[2]) : 0;
  if (strcmp(action, "echo") == 0) {
    for (char** argument = arguments + 2; *argument != NULL; ++argument) {
      printf("[%s]", *argument);
    }
  } else if (strcmp(action, "return") == 0) {
    return number;
  } else if (strcmp(action, "exit") == 0) {
    printf("flushed");
    exit(number);
  } else if (strcmp(action, "poke") == 0) {
    poke(malloc(4 << 20), number);
  } else if (strcmp(action, "create") == 0) {
    return fopen(arguments[2], "w") == NULL;
  } else {
    for (;;) {
    }
  }
  return 0;
}
