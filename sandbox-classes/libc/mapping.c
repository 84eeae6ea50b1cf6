// A mapping is a heap block. That serves anonymous memory and private views of files, but nothing shared.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sandbox-classes/libc/host.h"

static void* refuse(int error) {
  errno = error;
  return MAP_FAILED;
}

static size_t whole_pages(size_t size) {
  const size_t mask = getpagesize() - 1;
  return size > ~mask ? ~mask : (size + mask) & ~mask;
}

void* mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) {
  if (size == 0 || (flags & MAP_FIXED)) {
    return refuse(EINVAL);
  }
  if (protection & PROT_EXEC) {
    return refuse(EPERM);
  }
  if ((flags & (MAP_ANONYMOUS | MAP_SHARED)) == MAP_SHARED) {
    return refuse(ENODEV);
  }
  char* block = calloc(1, whole_pages(size));
  if (block == NULL) {
    return MAP_FAILED;
  }
  for (size_t done = 0; !(flags & MAP_ANONYMOUS) && done < size;) {
    const ssize_t count = pread(file, block + done, size - done, offset + (off_t)done);
    if (count < 0) {
      free(block);
      return MAP_FAILED;
    }
    done = count == 0 ? size : done + count;
  }
  return block;
}

// A capability cannot have holes, so unmapping part of a mapping leaves it as it is.
int munmap(void* address, size_t size) {
  if ((word)address == HOST_CALL(CHERI_JNI_DESCRIBE, address, CHERI_JNI_START) &&
      whole_pages(size) >= __cheri_jni_readable(address)) {
    free(address);
  }
  return 0;
}

void* mremap(void* address, size_t old_size, size_t size, int flags, ...) {
  old_size = whole_pages(old_size);
  size = whole_pages(size);
  if (size == 0 || (flags & ~MREMAP_MAYMOVE)) {
    return refuse(EINVAL);
  }
  if (!(flags & MREMAP_MAYMOVE)) {
    return size <= old_size ? address : refuse(ENOMEM);
  }
  char* block = realloc(address, size);
  if (block == NULL) {
    return MAP_FAILED;
  }
  if (size > old_size) {
    memset(block + old_size, 0, size - old_size);
  }
  return block;
}

// Mappings are always readable and writable, and a program that relies on less must hear so.
int mprotect(void* address, size_t size, int protection) {
  return protection == (PROT_READ | PROT_WRITE) ? 0 : fail(ENOTSUP);
}

// MADV_DONTNEED is not mere advice: Linux brings the pages back as they began, which a heap block cannot know.
int madvise(void* address, size_t size, int advice) { return advice <= MADV_WILLNEED ? 0 : fail(EINVAL); }

int msync(void* address, size_t size, int flags) { return 0; }
