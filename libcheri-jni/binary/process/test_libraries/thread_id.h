// The kernel's ID of the calling thread. In a call from the JVM, gettid gives that of the JVM's thread.
#pragma once

#include <pthread.h>

static inline unsigned long real_thread_id(void) {
  clockid_t clock = 0;
  pthread_getcpuclockid(pthread_self(), &clock);
  return (unsigned)~(clock >> 3);
}
