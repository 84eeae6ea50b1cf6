#include "sandbox-classes/binary-guest/threads.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "sandbox-classes/binary-guest/runtime.h"

enum {
  SIGNAL_STACK_SIZE = 256 << 10,
  STACK_GUARD_SIZE = 1 << 20,  // So that a large frame does not step over it.
  SMALLEST_STACK = 128 << 10,  // The runtime and the loader need this much.
};

static __typeof__(pthread_create)* real_pthread_create;
static pthread_key_t signal_stack_key;

static _Thread_local uint64_t stack_bottom;

struct start {
  void* (*function)(void*);
  void* argument;
};

static void free_signal_stack(void* stack) {
  const stack_t none = {.ss_flags = SS_DISABLE};
  if (sigaltstack(&none, NULL) == 0) {
    munmap(stack, SIGNAL_STACK_SIZE);
  }
}

// One large frame can put the stack pointer far below the guard, and be touched from either end.
bool is_stack_overflow(uint64_t address, uint64_t stack_pointer) {
  const uint64_t lowest_in_use = stack_pointer - CHERI_JNI_PAGE;
  const bool is_in_guard = stack_bottom - address - 1 < STACK_GUARD_SIZE;
  return address >= lowest_in_use && (address < stack_pointer + CHERI_JNI_PAGE ? address < stack_bottom : is_in_guard);
}

static void find_stack_bottom(void) {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
    void* bottom = NULL;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &bottom, &size);
    stack_bottom = (uint64_t)bottom;
    pthread_attr_destroy(&attributes);
  }
}

static void* run_thread(void* raw_start) {
  const struct start start = *(struct start*)raw_start;
  free(raw_start);
  find_stack_bottom();
  void* stack = mmap(NULL, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (stack != MAP_FAILED) {
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIGNAL_STACK_SIZE}, NULL);
    pthread_setspecific(signal_stack_key, stack);
  }
  return start.function(start.argument);
}

EXPORTED int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*function)(void*),
                            void* argument) {
  struct start* start = malloc(sizeof *start);
  if (start == NULL) {
    return EAGAIN;
  }
  *start = (struct start){function, argument};
  const int error = real_pthread_create(thread, attributes, run_thread, start);
  if (error != 0) {
    free(start);
  }
  if (error == EAGAIN) {
    give_notice(CHERI_JNI_NOTICE_THREAD_NOT_STARTED);
  }
  return error;
}

bool prepare_threads(void) {
  real_pthread_create = (__typeof__(pthread_create)*)dlsym(RTLD_NEXT, "pthread_create");
  pthread_attr_t defaults;
  pthread_attr_init(&defaults);
  pthread_attr_setstacksize(&defaults, layout.stack_size > SMALLEST_STACK ? layout.stack_size : SMALLEST_STACK);
  pthread_attr_setguardsize(&defaults, STACK_GUARD_SIZE);
  errno = pthread_setattr_default_np(&defaults);
  errno = errno != 0 ? errno : pthread_key_create(&signal_stack_key, free_signal_stack);
  return errno == 0;
}
