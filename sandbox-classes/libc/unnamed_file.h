// What tmpfile does, in every kind of sandbox. glibc's ignores TMPDIR, and so would need a grant for all of /tmp.
#ifndef CHERI_JNI_LIBC_UNNAMED_FILE_H
#define CHERI_JNI_LIBC_UNNAMED_FILE_H

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Without snprintf, which would add all of printf to a capability sandbox.
static inline FILE* open_unnamed_file(void) {
  static const char name[] = "/tmpXXXXXX";
  const char* directory = getenv("TMPDIR") ?: P_tmpdir;
  const size_t length = strnlen(directory, PATH_MAX);
  char path[PATH_MAX + sizeof name];
  memcpy(path, directory, length);
  memcpy(path + length, name, sizeof name);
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

#endif
