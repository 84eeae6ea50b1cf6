// Every kind of memory that a library can hand to the host.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>

#include "libcheri-jni/binary/process/test_libraries/common.h"

enum { PAGE = 4096, READ_WRITE = PROT_READ | PROT_WRITE };

static char initialised[64] = "data";
static char zeroed[1 << 16];
static _Thread_local char per_thread[64];

void* in_data(void) { return initialised; }
void* in_bss(void) { return &zeroed[1 << 15]; }
void* in_thread_storage(void) { return per_thread; }
void* in_small_block(void) { return malloc(64); }
void* in_large_block(void) { return malloc(32 << 20); }
void* in_grown_block(void) { return realloc(memset(malloc(8 << 20), 1, 8 << 20), 40 << 20); }
void* in_mapping(void) { return mmap(NULL, PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
void* in_shared_mapping(void) { return mmap(NULL, PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0); }
void* in_raw_mapping(void) {
  return (void*)syscall(SYS_mmap, 0, PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
}
const char* in_constants(void) { return "constant text"; }
const char* in_c_library(void) { return strerrordesc_np(1); }

void* in_mapped_file(const char* path) {
  const int file = open(path, O_RDWR | O_CREAT, 0600);
  return ftruncate(file, 1 << 17) == 0 ? mmap(NULL, 1 << 17, READ_WRITE, MAP_SHARED, file, 0) : NULL;
}

void* in_private_mapping(const char* path) { return mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, open(path, O_RDONLY), 0); }

void* map_file(const char* path, word size, int protection, int flags) {
  const int file = open(path, O_RDWR);
  void* pages = mmap(NULL, size, protection, flags, file, 0);
  close(file);
  return pages;
}

word protect(void* address, word size, int protection) { return mprotect(address, size, protection) == 0; }
word unmap(void* address, word size) { return munmap(address, size) == 0; }
void* remap(void* address, word size, word new_size) { return mremap(address, size, new_size, MREMAP_MAYMOVE); }

word poke_then_peek(unsigned char* to, word value, unsigned char* from) {
  poke(to, value);
  return peek(from);
}

void count_atomically(word* counter, word times) {
  while (times-- != 0) {
    __atomic_add_fetch(counter, 1, __ATOMIC_RELAXED);
  }
}

static void* answer(void* bytes) {
  while (peek(bytes) == 0) {
    usleep(100);
  }
  poke((unsigned char*)bytes + 1, peek(bytes) + 1);
  return NULL;
}

// After the call has returned, a thread waits for the first byte and sets the second.
void answer_later(void* bytes) {
  pthread_t thread;
  pthread_create(&thread, NULL, answer, bytes);
  pthread_detach(thread);
}

word lend_stack_to_host(void) {
  unsigned char local[16] = {5};
  call_host((word)local);
  return local[0];
}

// A page of `fill`, with nothing after it.
void* before_a_hole(int fill) {
  char* pages = mmap(NULL, 2L * PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + PAGE, PAGE, PROT_NONE);
  return memset(pages, fill, PAGE);
}

void fill(unsigned char* address, word value, word size) {
  for (word i = 0; i < size; ++i) {
    address[i] = (unsigned char)value;
  }
}

word poke_call_peek(unsigned char* address) {
  address[0] = 1;
  call_host(0);
  return address[1];
}

// Writes on both sides of a byte that the host writes meanwhile.
void poke_during_handshake(unsigned char* address, unsigned char* flag) {
  address[0] = 1;
  poke(flag, 1);
  while (peek(flag) != 2) {
    usleep(100);
  }
  address[2] = 3;
}

word copy_through_file(const char* path, char* from, char* to, word size, word vectored) {
  const int file = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
  const ssize_t written = vectored != 0 ? writev(file, &(struct iovec){from, size}, 1) : write(file, from, size);
  const ssize_t got = vectored != 0 ? preadv(file, &(struct iovec){to, size}, 1, 0) : pread(file, to, size, 0);
  return close(file) == 0 && written == (ssize_t)size && got == written;
}

word make_directory(const char* path) { return mkdir(path, 0700) == 0; }
word describe_machine(struct utsname* to) { return uname(to) == 0; }

static void* peek_on_thread(void* address) { return (void*)peek(address); }

word peek_from_new_thread(void* address) { return on_new_thread(peek_on_thread, address); }

static int pipe_ends[2];
word open_pipe(void) { return (word)pipe(pipe_ends); }
word read_pipe(char* to) { return (word)read(pipe_ends[0], to, 1); }
word write_pipe(char byte) { return (word)write(pipe_ends[1], &byte, 1); }

word run_generated_code(void) {
  const unsigned char return_42[] = {0xB8, 42, 0, 0, 0, 0xC3};
  void* code = memcpy(in_mapping(), return_42, sizeof return_42);
  return mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0 ? ((word(*)(void))code)() : 0;
}

void hog_memory(void) {
  for (;;) {
    memset(malloc(1 << 20), 1, 1 << 20);
  }
}

// Maps, unmaps, discards and resizes at random, and checks each page against a model. Gives the step that failed, or 0.
word check_mappings(unsigned seed) {
  enum { REGIONS = 12, MOST_PAGES = 24 };
  struct {
    unsigned char* start;
    size_t pages;
    unsigned char model[MOST_PAGES];
  } regions[REGIONS] = {0}, *region = NULL;
  for (word step = 1; step <= 1500; ++step) {
    region = &regions[rand_r(&seed) % REGIONS];
    const size_t pages = 1 + (size_t)rand_r(&seed) % MOST_PAGES;
    const int choice = rand_r(&seed) % 6;
    if (region->pages == 0) {
      region->start = mmap(NULL, pages * PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      region->pages = pages;
    } else if (choice == 0) {
      munmap(region->start, region->pages * PAGE);
      region->pages = 0;
    } else if (choice == 1) {
      region->start = mremap(region->start, region->pages * PAGE, pages * PAGE, MREMAP_MAYMOVE);
      region->pages = pages;
    } else {
      const size_t page = pages % region->pages;
      unsigned char* address = region->start + page * PAGE;
      region->model[page] = choice >= 4 ? (unsigned char)step : 0;
      if (choice == 2) {
        madvise(address, PAGE, MADV_DONTNEED);
      } else if (choice == 3) {
        if (mmap(address, PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != address) {
          return step;
        }
      } else {
        *address = region->model[page];
      }
    }
    memset(&region->model[region->pages], 0, MOST_PAGES - region->pages);
    for (region = regions; region < regions + REGIONS; ++region) {
      for (size_t page = 0; page < region->pages; ++page) {
        if (region->start[page * PAGE] != region->model[page]) {
          return step;
        }
      }
    }
  }
  return 0;
}
