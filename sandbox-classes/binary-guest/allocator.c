// Keeps what the C library's malloc hands out inside the heap, where Java can see it.
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "sandbox-classes/binary-guest/engine.h"
#include "sandbox-classes/binary-guest/memory.h"
#include "sandbox-classes/binary-guest/pins.h"
#include "sandbox-classes/binary-guest/runtime.h"

// The C library exports its own under second names.
__typeof__(free) libc_free __asm__("__libc_free");
__typeof__(realloc) libc_realloc __asm__("__libc_realloc");

// From the end of the program to its break: all that malloc had before the heap.
extern char end[];
static uint64_t old_bytes;

static bool is_old(const void* block) { return (uint64_t)block - (uint64_t)end < old_bytes; }

// The loader and the C library free blocks from that time, which malloc would hand out again.
EXPORTED void free(void* block) {
  if (!is_old(block) && !is_pinned(block)) {
    libc_free(block);
  }
}

EXPORTED void* realloc(void* block, size_t size) {
  if (!is_old(block) && !is_pinned(block)) {
    return libc_realloc(block, size);
  }
  void* moved = size != 0 ? malloc(size) : NULL;
  return moved != NULL ? memcpy(moved, block, MIN(size, malloc_usable_size(block))) : NULL;
}

// With brk refused, malloc's first arena grows by mmap like the others. Threads share it once there are many.
void move_malloc_to_heap(void) {
  const long old_end = RAW_SYSCALL(SYS_brk, 0);
  old_bytes = old_end > (long)end ? (uint64_t)old_end - (uint64_t)end : 0;
  // Shared pages cost more than private ones to give back and take again.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
  mallopt(M_ARENA_MAX, most_arenas);  // By default there are eight to a core.
  // Each size that malloc keeps a cache for, after the large ones.
  for (size_t size = 64 << 10; size != 0; size = size > 1024 ? size / 2 : size - 16) {
    void* volatile block = NULL;
    do {
      block = malloc(size);
    } while (block != NULL && !is_in_heap((uint64_t)block, size));
    free(block);
  }
}
