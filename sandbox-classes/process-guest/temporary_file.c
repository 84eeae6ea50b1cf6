// This takes the place of the C library's tmpfile, which ignores TMPDIR and so would need a grant for all of /tmp.
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "sandbox-classes/process-guest/runtime.h"

EXPORTED FILE* tmpfile(void) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/tmpXXXXXX", getenv("TMPDIR") ?: P_tmpdir);
  const int file = mkstemp(path);
  if (file < 0) {
    return NULL;
  }
  unlink(path);
  FILE* stream = fdopen(file, "w+");
  if (stream == NULL) {
    close(file);
  }
  return stream;
}

EXPORTED __typeof__(tmpfile64) tmpfile64 __attribute__((alias("tmpfile")));
