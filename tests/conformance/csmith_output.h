// Comes before each Csmith program, which prints only its checksum. Linking printf would be most of the cost of a
// build.
#include <stdio.h>
#include <unistd.h>

static void print_checksum(unsigned checksum) {
  char line[] = "00000000\n";
  for (int digit = 7; digit >= 0; --digit, checksum >>= 4) {
    line[digit] = "0123456789ABCDEF"[checksum & 15];
  }
  write(STDOUT_FILENO, line, sizeof line - 1);
}

#define printf(format, value, ...) print_checksum((unsigned long)(value))
