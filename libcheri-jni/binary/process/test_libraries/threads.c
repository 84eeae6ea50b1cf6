// Calls in both directions, on all kinds of thread.
#include <fcntl.h>
#include <jni.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "libcheri-jni/binary/process/test_libraries/common.h"

double mix(word a, double x, word b, word c, float y, word d, word e, word f, word g, word h, word i) {
  return x + y + (double)(a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i);
}

// Each thread gets its index.
static word sum_on_threads(word count, void* (*function)(void*)) {
  pthread_t* threads = calloc(count, sizeof *threads);
  for (word i = 0; i < count; ++i) {
    pthread_create(&threads[i], NULL, function, (void*)i);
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

static void* call_host_on_thread(void* argument) { return (void*)call_host((word)argument); }

// Gives the sum of the host's answers.
word call_host_on_threads(word count) { return sum_on_threads(count, call_host_on_thread); }

// Unlike calloc, this takes blocks that the thread has just freed.
void* allocate_uncleared(word size) { return malloc(size); }

word thread_name(void) {
  word name[2] = {0};
  prctl(PR_GET_NAME, name);
  return name[0];
}

// Takes all addresses that a thread's stack would fit in, and gives one large range of them.
void* use_up_addresses(void) {
  void* first = mmap(NULL, 1 << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (size_t size = 1 << 30; size >= 1 << 20; size /= 2) {
    while (mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {
    }
  }
  return first;
}
void give_back_addresses(void* first) { munmap(first, 1 << 30); }

extern const JavaVM cheri_jni_virtual_machine;

static pthread_barrier_t all_tried;
static const unsigned char* address_to_touch;

static void* try_to_attach(void* unused) {
  void* environment = unused;
  const jint status = cheri_jni_virtual_machine->AttachCurrentThread(NULL, &environment, NULL);
  const word seen = status != JNI_OK && address_to_touch != NULL ? peek(address_to_touch) : 1;
  pthread_barrier_wait(&all_tried);
  return (void*)(status == JNI_OK ? 0 : seen);
}

// Gives how many of these threads cannot attach at once. Each of those counts as the byte at `address`, if there is
// one.
word count_refused_threads(unsigned count, const unsigned char* address) {
  address_to_touch = address;
  pthread_barrier_init(&all_tried, NULL, count);
  return sum_on_threads(count, try_to_attach);
}

word can_create(const char* path) { return open(path, O_WRONLY | O_CREAT, 0600) >= 0; }

static void* create_on_thread(void* path) { return (void*)can_create(path); }

word can_create_on_thread(char* path) { return on_new_thread(create_on_thread, path); }
