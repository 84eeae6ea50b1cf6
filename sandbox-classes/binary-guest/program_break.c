// brk and sbrk for allocators that the library brings along. The real break is outside the heap, and stays where it is.
// As in the C library, callers do their own locking.
#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "sandbox-classes/binary-guest/runtime.h"

enum { LARGEST_BREAK = 1 << 30 };

static char* start;
static size_t used;

static bool reserve_break(void) {
  if (start == NULL) {
    void* reserved = mmap(NULL, LARGEST_BREAK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    start = reserved != MAP_FAILED ? reserved : NULL;
  }
  return start != NULL;
}

static bool resize_break(size_t size) {
  if (size > LARGEST_BREAK) {
    give_notice(CHERI_JNI_NOTICE_BREAK);
    errno = ENOMEM;
    return false;
  }
  const size_t before = roundup(used, CHERI_JNI_PAGE);
  const size_t after = roundup(size, CHERI_JNI_PAGE);
  if (before != after && mmap(start + MIN(before, after), MAX(before, after) - MIN(before, after),
                              after > before ? PROT_READ | PROT_WRITE : PROT_NONE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
    return false;
  }
  used = size;
  return true;
}

// Linux leaves the break alone if asked to put it below its start.
EXPORTED int brk(void* end) {
  return reserve_break() && ((uintptr_t)end < (uintptr_t)start || resize_break((uintptr_t)end - (uintptr_t)start)) ? 0
                                                                                                                   : -1;
}

EXPORTED void* sbrk(intptr_t change) {
  const size_t before = used;
  return reserve_break() && resize_break(used + (size_t)change) ? start + before : (void*)-1;
}
