// What every test library exports.
#pragma once

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "libcheri-jni/abi/operations.h"
#include "libcheri-jni/binary/process/test_libraries/thread_id.h"

typedef unsigned long word;

word __cheri_jni_host_call(word operation, word first, word second, word third, word fourth, word fifth);

word call_host(word argument) {
  return __cheri_jni_host_call(CHERI_JNI_FIRST_EMBEDDER_OPERATION, argument, 0, 0, 0, 0);
}

word add(word first, word second) { return first + second; }
// getpid gives the JVM's.
word process_id(void) {
  char name[16] = "";
  return readlink("/proc/self", name, sizeof name - 1) > 0 ? (word)strtol(name, NULL, 10) : 0;
}
word thread_id(void) { return real_thread_id(); }
void* allocate(word size) { return calloc(size, 1); }
word peek(const volatile unsigned char* address) { return *address; }
void poke(volatile unsigned char* address, word value) { *address = (unsigned char)value; }

static inline word on_new_thread(void* (*function)(void*), void* argument) {
  pthread_t thread;
  void* result = NULL;
  pthread_create(&thread, NULL, function, argument);
  pthread_join(thread, &result);
  return (word)result;
}

// Tells the host first.
void spin_for_ever(void) {
  call_host(0);
  for (;;) {
  }
}
