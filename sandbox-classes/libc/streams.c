// The standard streams, and locks on streams.
//
// An instance can be discarded or reset between any two calls, so standard output must keep nothing back. newlib has no
// setting for that, hence the redefinitions. Write-only unbuffered streams also get one write per printf.
#include <stdio.h>

#undef __SLBF
#define __SLBF __SNBF
#undef __SRW
#define __SRW __SWR
#undef HAVE_FCNTL

#include <libc/stdio/findfp.c>

void flockfile(FILE* stream) {
  CHECK_INIT(_REENT, stream);
  __cheri_jni_lock(&stream->_lock);
}

int ftrylockfile(FILE* stream) {
  CHECK_INIT(_REENT, stream);
  return __cheri_jni_try_lock(&stream->_lock);
}

void funlockfile(FILE* stream) { __cheri_jni_unlock(&stream->_lock); }
