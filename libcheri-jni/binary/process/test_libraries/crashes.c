// One way to die for each function.
#undef NDEBUG
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>

#include "libcheri-jni/binary/process/test_libraries/common.h"

static void static_helper(void) { poke(NULL, 1); }
void write_to_null(void) { static_helper(); }

void call_null(void (*function)(void)) { function(); }
word divide(int first, int second) { return (word)(first / second); }
void call_abort(void) { abort(); }
void call_exit(void) { exit(7); }
void trap(void) { __builtin_trap(); }

void fail_assertion(word count) { assert(count > 0); }

void overflow_checked_copy(word size) {
  char small[4];
  __builtin___memset_chk(small, 0, size, sizeof small);
}

// As Rust prints a panic that cannot unwind, among other output.
void panic(word lines) {
  fputs("thread 'main' panicked at lib.rs:2:5:\nboom \x1B[2J\nstack backtrace:\n", stderr);
  for (int frame = 0; frame < 100; ++frame) {
    fprintf(stderr, "%4d: some::function\n             at /some/file.rs:1\n", frame);
  }
  for (; lines != 0; --lines) {
    fprintf(stderr, "%0*d\n", lines % 2 != 0 ? 100 : 3000, 0);
  }
  fputs("aborting.\n", stderr);
  __builtin_trap();
}

void warn(void) { fputs("only a warning\n", stderr); }

void free_twice(void) {
  void* volatile block = malloc(5000);
  void* volatile fence = malloc(5000);
  free(block);
  free(block);
  free(fence);
}

word recurse(word depth) {
  volatile char frame[1000] = {1};
  return depth == 0 ? 0 : recurse(depth - 1) + (word)frame[0];
}

void fill_large_frame(word size) {
  volatile char frame[size];
  for (; size != 0; size -= 512) {
    frame[size - 1] = 1;
  }
  poke((volatile unsigned char*)frame, 1);
}

void smash_stack(void) {
  memset((char*)__builtin_frame_address(0), 0x41, 256);
  poke(NULL, 1);
}

void crash_with_signals_blocked(void) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  free(malloc(64 << 20));
  write_to_null();
}

// As crash reporters do.
static void raise_again(int number) {
  signal(number, SIG_DFL);
  raise(number);
}
void install_reporter(void) { signal(SIGSEGV, raise_again); }

static void fault_again(int number) { poke(NULL, (word)number); }
void install_faulty_handler(void) { signal(SIGSEGV, fault_again); }

static sigjmp_buf recovery;
static void recover(int number) { siglongjmp(recovery, number); }
word handle_own_signal(int number) {
  const sighandler_t before = signal(number, recover);
  const int caught = sigsetjmp(recovery, 1);
  if (caught == 0) {
    number == SIGSEGV ? write_to_null() : (void)raise(number);
  }
  return signal(number, before) == recover && before == SIG_DFL ? (word)caught : 0;
}

static void* crash_when_told(void* flag) {
  while (peek(flag) == 0) {
    usleep(1000);
  }
  write_to_null();
  return NULL;
}

// Gives the flag.
void* start_doomed_thread(void) {
  static char flag;
  pthread_t thread;
  pthread_create(&thread, NULL, crash_when_told, &flag);
  return &flag;
}

word lock_file(const char* path) {
  const struct flock lock = {.l_type = F_WRLCK};
  return fcntl(open(path, O_RDWR | O_CREAT, 0600), F_SETLK, &lock) == 0;
}

const char* create_temporary_file(void) {
  static char path[2048];
  strcat(strcpy(path, getenv("TMPDIR")), "/XXXXXX");
  return mkstemp(path) >= 0 ? path : NULL;
}

void* allocate_unzeroed(word size) { return malloc(size); }  // Unlike calloc, it takes the block last freed.
void release(void* block) { free(block); }
