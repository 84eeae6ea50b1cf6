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

// Other threads may still be using their streams, so none is closed. One that is being read may be locked for good.
static void flush_output(void) {
  for (const struct _glue* part = &_GLOBAL_REENT->__sglue; part != NULL; part = part->_next) {
    for (FILE* stream = part->_iobs; stream < part->_iobs + part->_niobs; ++stream) {
      if ((stream->_flags & __SWR) != 0 && stream->_p != stream->_bf._base) {
        fflush(stream);
      }
    }
  }
}

void __cheri_jni_flush_at_finish(void (*flush)(void));

// newlib.cmake puts these two in the places where a stream gets a buffer.
void* __cheri_jni_allocate_buffer(struct _reent* state, size_t size) {
  __cheri_jni_flush_at_finish(flush_output);
  return _malloc_r(state, size);
}

int __cheri_jni_choose_buffer(struct _reent* state, FILE* stream, size_t* size, int* may_be_terminal) {
  __cheri_jni_flush_at_finish(flush_output);
  return __swhatbuf_r(state, stream, size, may_be_terminal);
}
