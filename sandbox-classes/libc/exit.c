// Ending: each of these faults the sandbox.
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/reent.h>
#include <unistd.h>

#include "sandbox-classes/libc/host.h"

static _Noreturn void abort_with(const char* message) {
  HOST_CALL(CHERI_JNI_ABORT, message);
  __builtin_trap();
}

void abort(void) { abort_with(NULL); }
void _Exit(int status) { _exit(status); }

void _exit(int status) {
  HOST_CALL(CHERI_JNI_EXIT, status);
  __builtin_trap();
}

// Without printf, so that an assert does not make a small program large. The stack trace has the file and line.
void __assert_func(const char* file, int line, const char* function, const char* condition) {
  char message[256] = "assertion failed: ";
  strncat(message, condition, sizeof message - strlen(message) - 1);
  abort_with(message);
}

struct handler {
  void (*function)(void);
  struct handler* next;
};
static struct handler* handlers;

int atexit(void (*function)(void)) {
  struct handler* handler = malloc(sizeof *handler);
  if (handler == NULL) {
    return -1;
  }
  *handler = (struct handler){function, __atomic_load_n(&handlers, __ATOMIC_RELAXED)};
  while (!__atomic_compare_exchange_n(&handlers, &handler->next, handler, 1, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
  }
  return 0;
}

void __cheri_jni_finish(void) {
  // A handler may register another, or call exit itself.
  for (struct handler* handler; (handler = __atomic_load_n(&handlers, __ATOMIC_ACQUIRE)) != NULL;) {
    if (__atomic_compare_exchange_n(&handlers, &handler, handler->next, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
      handler->function();
    }
  }
  // Through a pointer, which only programs that use streams set.
  void (*const close_streams)(struct _reent*) = _GLOBAL_REENT->__cleanup ?: _REENT->__cleanup;
  if (close_streams != NULL) {
    close_streams(_GLOBAL_REENT);
  }
}

void exit(int status) {
  __cheri_jni_finish();
  _exit(status);
}
