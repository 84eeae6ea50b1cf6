// Ending: what runs at a normal end, and the functions that fault the sandbox.
#include <assert.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sandbox-classes/libc/host.h"

__attribute__((weak)) void __cheri_jni_handle_abort(void);

static _Noreturn void abort_with(const char* message) {
  HOST_CALL(CHERI_JNI_ABORT, message);
  __builtin_trap();
}

// Only a program that handles signals links the first step.
void abort(void) {
  if (__cheri_jni_handle_abort != NULL) {
    __cheri_jni_handle_abort();
  }
  abort_with(NULL);
}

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
static struct handler* destructors;
static void (*flush_streams)(void);  // Through a pointer, which only programs that use streams set.

// The host enters an instance at its end only if asked, so that most instances are discarded at no cost.
static void ask_for_finish(void) { HOST_CALL(CHERI_JNI_AT_FINISH, __cheri_jni_finish); }

static int push(struct handler** list, void (*function)(void)) {
  struct handler* handler = malloc(sizeof *handler);
  if (handler == NULL) {
    return -1;
  }
  *handler = (struct handler){function, __atomic_load_n(list, __ATOMIC_RELAXED)};
  while (!__atomic_compare_exchange_n(list, &handler->next, handler, 1, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
  }
  ask_for_finish();
  return 0;
}

static bool run_first(struct handler** list) {
  struct handler* handler = __atomic_load_n(list, __ATOMIC_ACQUIRE);
  if (handler != NULL &&
      __atomic_compare_exchange_n(list, &handler, handler->next, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    handler->function();
    return true;
  }
  return handler != NULL;
}

int atexit(void (*function)(void)) { return push(&handlers, function); }

// The compiler calls this for each function that is marked as a destructor.
int __cheri_jni_add_destructor(void (*function)(void)) { return push(&destructors, function); }

void __cheri_jni_flush_at_finish(void (*flush)(void)) {
  if (__atomic_exchange_n(&flush_streams, flush, __ATOMIC_RELAXED) == NULL) {
    ask_for_finish();
  }
}

void __cheri_jni_finish(void) {
  // A handler may register another, or call exit itself.
  while (run_first(&handlers) || run_first(&destructors)) {
  }
  void (*const flush)(void) = __atomic_load_n(&flush_streams, __ATOMIC_RELAXED);
  if (flush != NULL) {
    flush();
  }
}

void exit(int status) {
  __cheri_jni_finish();
  _exit(status);
}
