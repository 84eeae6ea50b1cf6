/* newlib's header, and the two functions that it has only under other names. */
#ifndef _CHERI_JNI_STDIO_H
#define _CHERI_JNI_STDIO_H

#include <newlib/stdio.h>

#if __POSIX_VISIBLE >= 200809
ssize_t getline(char**, size_t*, FILE*);
ssize_t getdelim(char**, size_t*, int, FILE*);
#endif

#endif
