// Temporary files. newlib's names are predictable, and the same in every instance.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "sandbox-classes/libc/host.h"
#include "sandbox-classes/libc/unnamed_file.h"

enum { RANDOM_LETTERS = 6, ATTEMPTS = 100 };

static int create_unique(char* pattern, int suffix_length, int flags) {
  static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  const long start = (long)strlen(pattern) - suffix_length - RANDOM_LETTERS;
  if (start < 0 || suffix_length < 0 || strncmp(pattern + start, "XXXXXX", RANDOM_LETTERS) != 0) {
    return fail(EINVAL);
  }
  for (int attempt = 0; attempt < ATTEMPTS; ++attempt) {
    unsigned char random[RANDOM_LETTERS];
    if (getentropy(random, sizeof random) != 0) {
      return -1;
    }
    for (int i = 0; i < RANDOM_LETTERS; ++i) {
      pattern[start + i] = letters[random[i] % (sizeof letters - 1)];
    }
    const int result = flags == O_DIRECTORY ? mkdir(pattern, S_IRWXU)
                                            : open(pattern, flags | O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    if (result >= 0 || errno != EEXIST) {
      return result;
    }
  }
  return -1;
}

int mkstemp(char* pattern) { return create_unique(pattern, 0, 0); }
int mkstemps(char* pattern, int suffix_length) { return create_unique(pattern, suffix_length, 0); }
int mkostemp(char* pattern, int flags) { return create_unique(pattern, 0, flags & ~O_ACCMODE); }
char* mkdtemp(char* pattern) { return create_unique(pattern, 0, O_DIRECTORY) == 0 ? pattern : NULL; }

FILE* tmpfile(void) { return open_unnamed_file(); }
