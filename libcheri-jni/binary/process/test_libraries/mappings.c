// Memory calls whose results go to a file, to be compared with what Linux gives for them.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "libcheri-jni/binary/process/test_libraries/common.h"

enum { READ_WRITE = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS, PAGES = 16 };
static const long page = 4096;

static FILE* transcript;
static int file;
static int probe[2];

// The file's pages start with 100, 101 and so on.
static void begin(const char* path) {
  static char buffer[BUFSIZ];
  transcript = fopen(path, "w");
  setvbuf(transcript, buffer, _IOFBF, sizeof buffer);
  char data_path[1024];
  snprintf(data_path, sizeof data_path, "%s.data", path);
  file = open(data_path, O_RDWR | O_CREAT | O_TRUNC, 0600);
  for (int i = 0; i < 2 * PAGES; ++i) {
    pwrite(file, &(char){(char)(100 + i)}, 1, i * page);
  }
  pipe(probe);
}

static void end(void) {
  fclose(transcript);
  close(file);
  close(probe[0]);
  close(probe[1]);
}

static long note(const char* call, long result) {
  fprintf(transcript, "%s: %s\n", call, result == -1 ? strerrorname_np(errno) : "ok");
  return result;
}
#define NOTE(call) note(#call, (long)(call))

// For each page: its first byte or that it cannot be read, whether it can be written, and whether it is mapped.
static void show(char* start, long pages) {
  for (char* next = start; next < start + pages * page; next += page) {
    unsigned char byte = 0;
    const int value = write(probe[1], next, 1) == 1 && read(probe[0], &byte, 1) == 1 ? byte : -1;
    const int is_writable = pread(file, next + 1, 1, 1) == 1;
    fprintf(transcript, " %d%s%s", value, is_writable ? "w" : "", mincore(next, 1, &byte) == 0 ? "" : "!");
  }
  fputc('\n', transcript);
}

static char* reserve(long pages) { return mmap(NULL, pages * page, PROT_NONE, ANONYMOUS, -1, 0); }

void random_calls(const char* path, unsigned seed) {
  static const int protections[] = {PROT_NONE, PROT_READ, READ_WRITE, READ_WRITE};
  static const int kinds[] = {ANONYMOUS, MAP_SHARED | MAP_ANONYMOUS, MAP_PRIVATE, MAP_SHARED};
  static const int advice[] = {MADV_DONTNEED, MADV_DONTNEED, MADV_REMOVE, MADV_WILLNEED, MADV_WIPEONFORK, -1};
  begin(path);
  char* arena = reserve(PAGES);
  for (int step = 0; step < 600; ++step) {
    char* address = arena + rand_r(&seed) % (PAGES - 3) * page;
    const size_t size = (1 + rand_r(&seed) % 4) * page - rand_r(&seed) % 2;
    char* other = arena + rand_r(&seed) % PAGES * page;
    const int protection = protections[rand_r(&seed) % 4];
    const int choice = rand_r(&seed);
    switch (rand_r(&seed) % 10) {
      case 0:
      case 1:
        NOTE(mmap(address, size, protection, kinds[choice % 4] | MAP_FIXED, file, other - arena));
        break;
      case 2:
        NOTE(mmap(address, size, protection, kinds[choice % 4] | MAP_FIXED_NOREPLACE, file, 0));
        break;
      case 3:
        NOTE(choice % 2 ? munmap(address, size) : msync(address, size, MS_ASYNC));
        break;
      case 4:
        NOTE(mprotect(address, size, protection));
        break;
      case 5:
        NOTE(madvise(address, size, advice[choice % 6]));
        break;
      case 6:
        // What becomes of the target when the source is not mapped depends on the kernel's version.
        if (msync(address, 1, MS_ASYNC) == 0) {
          NOTE(mremap(address, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, other));
        }
        break;
      default:
        NOTE(pread(file, other, 1, choice % PAGES * page));
    }
    show(arena, PAGES);
  }
  munmap(arena, PAGES * page);
  end();
}

static void grow(int protection, int flags) {
  char* start = reserve(8);
  NOTE(mmap(start, 2 * page, READ_WRITE, flags | MAP_FIXED, file, 0));
  start[page] = 7;
  mprotect(start, 2 * page, protection);
  munmap(start + 2 * page, page);
  NOTE(mremap(start, 2 * page, 4 * page, 0));
  NOTE(mremap(start, 2 * page, 3 * page, 0));
  NOTE(mremap(start, 4 * page, 9 * page, MREMAP_MAYMOVE));
  char* moved = (char*)NOTE(mremap(start, 3 * page, 9 * page, MREMAP_MAYMOVE));
  show(start, 3);
  show(moved, 9);
  NOTE(madvise(moved, 2 * page, MADV_DONTNEED));
  NOTE(mremap(moved, 9 * page, 2 * page, 0));
  show(moved, 3);
}

void chosen_calls(const char* path) {
  begin(path);
  grow(READ_WRITE, ANONYMOUS);
  grow(PROT_READ, ANONYMOUS);
  grow(READ_WRITE, MAP_PRIVATE);
  grow(PROT_READ, MAP_SHARED);

  char* own = mmap(NULL, 3 * page, READ_WRITE, ANONYMOUS, -1, 0);
  own[0] = 1;
  NOTE(mmap(own, page, READ_WRITE, MAP_PRIVATE | MAP_FIXED, -1, 0));
  NOTE(mmap(own, page, READ_WRITE, MAP_PRIVATE | MAP_FIXED, probe[0], 0));
  NOTE(mmap(NULL, page, READ_WRITE, MAP_PRIVATE, file, 1));
  NOTE(mmap(NULL, page, READ_WRITE, MAP_ANONYMOUS, -1, 0));
  NOTE(mmap(NULL, -page, READ_WRITE, ANONYMOUS, -1, 0));
  NOTE(mremap(own, 0, page, MREMAP_MAYMOVE));
  NOTE(mremap(own, page, page, MREMAP_FIXED, own + page));
  NOTE(mremap(own, page, 0, 0));
  show(own, 1);
  char* moved = (char*)NOTE(mremap(own, 3 * page, 3 * page, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL));
  unsigned char resident[3];
  NOTE(mincore(moved, 3 * page, resident));
  fprintf(transcript, "resident: %d %d\n", resident[0] & 1, resident[2] & 1);
  show(own, 1);
  show(moved, 1);
  NOTE(mincore(mmap(NULL, page, READ_WRITE, ANONYMOUS | MAP_POPULATE, -1, 0), page, resident));
  fprintf(transcript, "resident: %d\n", resident[0] & 1);

  char* followed = mmap(NULL, 2 * page, READ_WRITE, MAP_PRIVATE, file, (2L * PAGES - 1) * page);
  pwrite(file, "x", 1, (2L * PAGES - 1) * page);
  NOTE(madvise(followed, page, MADV_FREE));
  show(followed, 2);
  char* shared = mmap(NULL, page, READ_WRITE, MAP_SHARED, file, 0);
  char* alias = (char*)NOTE(mremap(shared, 0, page, MREMAP_MAYMOVE));
  shared[0] = 9;
  show(alias, 1);
  NOTE(mremap(mmap(NULL, page, READ_WRITE, ANONYMOUS | MAP_32BIT, -1, 0), page, 2 * page, MREMAP_MAYMOVE));
  end();
}

void* map_privately(const char* path) { return mmap(NULL, page, READ_WRITE, MAP_PRIVATE, open(path, O_RDONLY), 0); }

word discard(void* address) { return madvise(address, page, MADV_DONTNEED) == 0 ? 0 : errno; }

word map_anonymous(word size, int flags) { return mmap(NULL, size, PROT_NONE, ANONYMOUS | flags, -1, 0) != MAP_FAILED; }

word alias_shared_memory(void) {
  return mremap(mmap(NULL, page, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), 0, page, MREMAP_MAYMOVE) != MAP_FAILED;
}

void* move_break(long change) { return sbrk(change); }
