// This takes the place of the C library's tmpfile.
#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/libc/unnamed_file.h"

EXPORTED FILE* tmpfile(void) { return open_unnamed_file(); }

EXPORTED __typeof__(tmpfile64) tmpfile64 __attribute__((alias("tmpfile")));
