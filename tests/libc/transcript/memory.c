// The heap and mappings.
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "transcript.h"

void memory(void) {
  char* block = realloc(NULL, 6);
  memcpy(block, "block", 6);
  char* grown = reallocarray(block, 1000, 100);
  SHOW_TEXT(grown);
  SHOW(malloc_usable_size(grown) >= 100000);
  free(grown);
  free(NULL);

  void* aligned = NULL;
  SHOW(posix_memalign(&aligned, 3, 8));
  SHOW(posix_memalign(&aligned, 4096, 8));
  SHOW((uintptr_t)aligned % 4096);
  free(aligned);
  aligned = aligned_alloc(256, 512);
  SHOW((uintptr_t)aligned % 256);
  free(aligned);

  const size_t page = sysconf(_SC_PAGESIZE);
  char* mapped = mmap(NULL, 10, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  SHOW(mapped[page - 1] + (uintptr_t)mapped % page);
  mapped[5] = 5;
  mapped = mremap(mapped, 10, 3 * page, MREMAP_MAYMOVE);
  SHOW(mapped[5] + mapped[3 * page - 1]);
  SHOW(munmap(mapped + page, page) + mapped[2 * page]);
  SHOW(munmap(mapped, 3 * page));
  SHOW_ERROR(mmap(NULL, 0, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

  const int file = open("mapped", O_RDWR | O_CREAT, 0600);
  SHOW(pwrite(file, "second page", 11, (off_t)page));
  mapped = mmap(NULL, 11, PROT_READ, MAP_PRIVATE, file, (off_t)page);
  SHOW(close(file));
  SHOW_TEXT(mapped);
  SHOW(munmap(mapped, 11));
}
