// Makes any system call straight to the host, past the guest's runtime.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "libcheri-jni/binary/process/test_libraries/common.h"

// The runtime's own gate comes right after `int $0x7f; ret`.
static long untrapped(long number, const long* arguments) {
  return ((long (*)(long, const long*))((const char*)__cheri_jni_host_call + 3))(number, arguments);
}

long system_call(long number, long first, long second, long third, long fourth, long fifth) {
  return untrapped(number, (const long[6]){first, second, third, fourth, fifth, 0});
}

word runtime_call(word operation, word first) { return __cheri_jni_host_call(operation, first, 0, 0, 0, 0); }

void* page(void) { return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

// Gives the end to read, which has a byte waiting. The other is the next word.
int* full_pipe(void) {
  int* ends = calloc(2, sizeof *ends);
  return pipe(ends) == 0 && write(ends[1], "x", 1) == 1 ? ends : NULL;
}
word load_int(const int* numbers, word index) { return (word)numbers[index]; }

// Gives the text's address, or -errno.
long read_whole_file(const char* path) {
  char* text = calloc(1 << 16, 1);
  const int file = open(path, O_RDONLY);
  return file >= 0 && read(file, text, (1 << 16) - 1) >= 0 ? (long)text : -errno;
}

// Gives how many mappings it could make.
word cut_up_memory(void) {
  char* pages = mmap(NULL, 1 << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  word count = 0;
  while (count < 1 << 17 && system_call(SYS_mprotect, (long)(pages + count * 8192), 4096, PROT_READ, 0, 0) == 0) {
    ++count;
  }
  return 2 * count;
}

static void* wait_for_ever(void* unused) {
  pause();
  return unused;
}

word start_threads(void) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 64 << 10);
  word count = 0;
  for (pthread_t thread; count < 10000 && pthread_create(&thread, &small, wait_for_ever, NULL) == 0;) {
    ++count;
  }
  return count;
}

// Memory that is in no file.
void fill_private_memory(word size) {
  memset((void*)system_call(SYS_mmap, 0, (long)size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1), 1, size);
  for (;;) {
  }
}

// Has the host write to `address` as this thread ends.
static void* end_with_addresses(void* address) {
  static long list[3];
  list[0] = list[2] = (long)address;
  system_call(SYS_set_robust_list, (long)list, sizeof list, 0, 0, 0);
  const long thread = system_call(SYS_set_tid_address, (long)address, 0, 0, 0, 0);
  call_host((word)thread);
  system_call(SYS_exit, 0, 0, 0, 0, 0);
  return NULL;
}
void end_thread_with(void* address) {
  pthread_t thread;
  pthread_create(&thread, NULL, end_with_addresses, address);
}

void block_in(long number) {
  static int word_of_futex;
  static char byte;
  int ends[2];
  if (pipe(ends) == 0) {
    call_host(0);
    number == SYS_futex  ? system_call(number, (long)&word_of_futex, 0, 0, 0, 0)
    : number == SYS_read ? system_call(number, ends[0], (long)&byte, 1, 0, 0)
                         : sleep(1000);
  }
}

void use_transaction(void) { __asm__ volatile("xend"); }
