#include "libcheri-jni/binary/process/fork_server/usage.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// The process chooses its name, which is in the same text, but the kernel escapes the newlines in it.
static bool add_field(const char* status, const char* label, uint64_t unit, uint64_t* sum) {
  const char* line = strstr(status, label);
  if (line == NULL) {
    return false;
  }
  *sum += unit * strtoull(line + strlen(label), NULL, 10);
  return true;
}

bool measure_usage(pid_t process, int shared_file, struct usage* usage) {
  static char status[1 << 20];  // The list of groups comes first, and may be long.
  char path[32];
  snprintf(path, sizeof path, "/proc/%d/status", process);
  const int file = open(path, O_RDONLY);
  if (file < 0) {
    return false;
  }
  const ssize_t size = read(file, status, sizeof status - 1);
  close(file);
  struct stat shared;
  if (size < 0 || fstat(shared_file, &shared) != 0) {
    return false;
  }
  status[size] = '\0';
  *usage = (struct usage){.bytes = (uint64_t)shared.st_blocks * 512};
  const bool complete =
      add_field(status, "\nRssAnon:", 1024, &usage->bytes) && add_field(status, "\nVmSwap:", 1024, &usage->bytes) &&
      add_field(status, "\nVmPTE:", 1024, &usage->bytes) && add_field(status, "\nThreads:", 1, &usage->threads);
  // Instances are forked from this process, and should learn nothing of each other.
  memset(status, 0, (size_t)size);
  return complete;
}
