// A mapping is a heap block. That serves anonymous memory and private views of files, but nothing shared.
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/lock.h>
#include <sys/mman.h>

#include "sandbox-classes/libc/host.h"

enum { PAGE = 4096, LISTS = 64 };

struct mapping {
  struct mapping* next;
  char* start;
  size_t size;
  int flags;
  char* original;  // Of a file's pages, once they may be written.
  bool* is_gone;   // For each page, once some are unmapped. A capability cannot have holes, so they stay until all are.
  size_t pages_gone;
};

static _LOCK_T lock;
static struct mapping* lists[LISTS];

static void* refuse(int error, const char* lack) {
  if (lack != NULL) {
    unsupported(lack);
  }
  errno = error;
  return MAP_FAILED;
}

static size_t whole_pages(size_t size) {
  return size > -(size_t)PAGE ? -(size_t)PAGE : (size + PAGE - 1) / PAGE * PAGE;
}

static struct mapping** list_for(word start) { return &lists[start * 0x9E3779B97F4A7C15 >> 58]; }

// With the lock held. Points to null if the address is in no mapping.
static struct mapping** link_to(const void* address) {
  const word start = HOST_CALL(CHERI_JNI_DESCRIBE, address, CHERI_JNI_START);
  struct mapping** link = list_for(start);
  while (*link != NULL && (word)(*link)->start != start) {
    link = &(*link)->next;
  }
  return link;
}

static void enlist(struct mapping* mapping) {
  __lock_acquire(lock);
  struct mapping** list = list_for((word)mapping->start);
  mapping->next = *list;
  *list = mapping;
  __lock_release(lock);
}

static void keep_original(struct mapping* mapping) {
  if (!(mapping->flags & MAP_ANONYMOUS) && mapping->original == NULL) {
    mapping->original = memcpy(malloc(mapping->size), mapping->start, mapping->size);
  }
}

static bool read_pages(char* block, size_t size, int file, off_t offset) {
  for (long done = 0, count = 1; (size_t)done < size && count != 0; done += count) {
    count = SYSTEM_CALL(SYS_pread64, file, block + done, size - done, offset + done);
    if (count < 0) {
      const bool is_open = RAW_SYSTEM_CALL(SYS_fcntl, file, F_GETFD) >= 0;
      errno = errno == EBADF ? (is_open ? EACCES : EBADF) : ENODEV;
      return false;
    }
  }
  return true;
}

void* mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) {
  if (size == 0 || offset % PAGE != 0 || !(flags & (MAP_SHARED | MAP_PRIVATE))) {
    return refuse(EINVAL, NULL);
  }
  if (flags & MAP_FIXED) {
    return refuse(EINVAL, "map memory at a fixed address");
  }
  if (protection & PROT_EXEC) {
    return refuse(EPERM, "make memory executable");
  }
  if ((flags & (MAP_ANONYMOUS | MAP_SHARED)) == MAP_SHARED) {
    return refuse(ENODEV, "map a file with MAP_SHARED");
  }
  size = whole_pages(size);
  char* block = calloc(1, size);
  if (block == NULL) {
    return refuse(ENOMEM, "map 4 GiB or more at once");
  }
  if (!(flags & MAP_ANONYMOUS) && !read_pages(block, size, file, offset)) {
    free(block);
    return MAP_FAILED;
  }
  struct mapping* mapping = malloc(sizeof *mapping);
  *mapping = (struct mapping){.start = block, .size = size, .flags = flags};
  if (protection & PROT_WRITE) {
    keep_original(mapping);
  }
  enlist(mapping);
  return block;
}

// Whether no page is left.
static bool unmap_pages(struct mapping* mapping, size_t first, size_t count) {
  const size_t pages = mapping->size / PAGE;
  if (first == 0 && count >= pages) {
    return true;
  }
  mapping->is_gone = mapping->is_gone ?: calloc(pages, sizeof(bool));
  for (size_t page = first; page < pages && page - first < count; ++page) {
    mapping->pages_gone += !mapping->is_gone[page];
    mapping->is_gone[page] = true;
  }
  return mapping->pages_gone == pages;
}

int munmap(void* address, size_t size) {
  if ((word)address % PAGE != 0 || size == 0) {
    return fail(EINVAL);
  }
  __lock_acquire(lock);
  struct mapping** link = link_to(address);
  struct mapping* mapping = *link;
  if (mapping != NULL && unmap_pages(mapping, ((char*)address - mapping->start) / PAGE, whole_pages(size) / PAGE)) {
    *link = mapping->next;
    free(mapping->start);
    free(mapping->original);
    free(mapping->is_gone);
    free(mapping);
  }
  __lock_release(lock);
  return 0;
}

// With the lock held.
static void* grow(struct mapping** link, size_t old_size, size_t size) {
  struct mapping* mapping = *link;
  char* block = realloc(mapping->start, size);
  if (block == NULL) {
    return refuse(ENOMEM, "map 4 GiB or more at once");
  }
  memset(block + old_size, 0, size - old_size);
  *link = mapping->next;
  free(mapping->is_gone);
  *mapping = (struct mapping){.start = block, .size = size, .flags = mapping->flags};
  enlist(mapping);
  return block;
}

void* mremap(void* address, size_t old_size, size_t size, int flags, ...) {
  old_size = whole_pages(old_size);
  size = whole_pages(size);
  if (size == 0 || (flags & ~MREMAP_MAYMOVE)) {
    return refuse(EINVAL, size != 0 ? "choose where mremap puts a mapping" : NULL);
  }
  if (size <= old_size) {
    return size == old_size || munmap((char*)address + size, old_size - size) == 0 ? address : MAP_FAILED;
  }
  __lock_acquire(lock);
  struct mapping** link = link_to(address);
  const struct mapping* mapping = *link;
  const bool can_grow = mapping != NULL && mapping->start == address && (mapping->flags & MAP_ANONYMOUS) &&
                        (flags & MREMAP_MAYMOVE) && old_size == mapping->size - mapping->pages_gone * PAGE;
  void* result = can_grow ? grow(link, old_size, size)
                          : refuse(ENOMEM, "grow a mapping in place, or part of one, or a mapping of a file");
  __lock_release(lock);
  return result;
}

// Mappings are always readable and writable, and a program that relies on less must hear so.
int mprotect(void* address, size_t size, int protection) {
  if (protection != (PROT_READ | PROT_WRITE) && protection != PROT_WRITE) {
    unsupported(protection & PROT_EXEC ? "make memory executable" : "take access away with mprotect");
    return fail(ENOTSUP);
  }
  __lock_acquire(lock);
  struct mapping* mapping = *link_to(address);
  if (mapping != NULL) {
    keep_original(mapping);
  }
  __lock_release(lock);
  return 0;
}

// MADV_DONTNEED is not mere advice: private pages come back as they began.
static void discard(char* address, size_t size) {
  __lock_acquire(lock);
  const struct mapping* mapping = *link_to(address);
  if (mapping == NULL || (mapping->flags & (MAP_ANONYMOUS | MAP_SHARED)) == MAP_ANONYMOUS) {
    memset(address, 0, size);
  } else if (mapping->original != NULL) {
    memcpy(address, mapping->original + (address - mapping->start), size);
  }
  __lock_release(lock);
}

int madvise(void* address, size_t size, int advice) {
  if ((word)address % PAGE != 0) {
    return fail(EINVAL);
  }
  const size_t readable = __cheri_jni_readable(address);
  if (advice == MADV_DONTNEED) {
    discard(address, whole_pages(size) < readable ? whole_pages(size) : readable);
  } else if (advice < 0 ||
             (advice > MADV_WILLNEED && advice != MADV_FREE && (advice < MADV_HUGEPAGE || advice > MADV_DODUMP))) {
    unsupported("follow that advice of madvise");
    return fail(EINVAL);
  }
  return size <= readable ? 0 : fail(ENOMEM);
}

int msync(void* address, size_t size, int flags) { return 0; }
