// Calls in both directions, on all kinds of thread.
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>

#include "libcheri-jni/process/test_libraries/common.h"

word thread_id(void) { return (word)gettid(); }

double mix(word a, double x, word b, word c, float y, word d, word e, word f, word g, word h, word i) {
  return x + y + (double)(a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i);
}

static void* call_host_on_thread(void* argument) { return (void*)call_host((word)argument); }

// Gives the sum of the host's answers.
word call_host_on_threads(word count) {
  pthread_t* threads = calloc(count, sizeof *threads);
  for (word i = 0; i < count; ++i) {
    pthread_create(&threads[i], NULL, call_host_on_thread, (void*)i);
  }
  word sum = 0;
  for (word i = 0; i < count; ++i) {
    void* answer = NULL;
    pthread_join(threads[i], &answer);
    sum += (word)answer;
  }
  free(threads);
  return sum;
}

word can_create(const char* path) { return open(path, O_WRONLY | O_CREAT, 0600) >= 0; }

static void* create_on_thread(void* path) { return (void*)can_create(path); }

word can_create_on_thread(char* path) { return on_new_thread(create_on_thread, path); }
