// The verifier's tests damage the checked form of this. Every check in it is needed, and none has slack.
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

struct node {
  long key;
  struct node* next;
  short weight;
};

static int table[10];

EXPORT int cheri_jni_byte(const char* bytes, long index) { return bytes[index]; }

EXPORT long cheri_jni_fields(const struct node* node) { return node->key + node->weight; }

EXPORT void cheri_jni_link(struct node* node, struct node* next) { node->next = next; }

EXPORT int cheri_jni_global(long index) { return ++table[index]; }

EXPORT int cheri_jni_local(long index) {
  volatile short local[7];
  return local[index];
}

EXPORT long cheri_jni_walk(const struct node* node) {
  long length = 0;
  for (; node != NULL; node = node->next) {
    ++length;
  }
  return length;
}

EXPORT void cheri_jni_strided(int* numbers, long step, unsigned long count) {
#pragma clang loop unroll(disable) vectorize(disable)
  for (unsigned long index = 0; index < count; ++index) {
    numbers[index * step] = 1;
  }
}

EXPORT void cheri_jni_nested(int* numbers, long width, unsigned long rows, unsigned long columns) {
  for (unsigned long row = 0; row < rows; ++row) {
#pragma clang loop unroll(disable) vectorize(disable)
    for (unsigned long column = 0; column < columns; ++column) {
      numbers[row * width + column] = 1;
    }
  }
}

EXPORT void cheri_jni_copy(char* to, const char* from, size_t size) { memmove(to, from, size); }

EXPORT int cheri_jni_compare(const char* left, const char* right, size_t size) { return memcmp(left, right, size); }

EXPORT long cheri_jni_exchange(long* word) { return __atomic_exchange_n(word, 1, __ATOMIC_RELAXED); }

static int negate(int number) { return -number; }
static int square(int number) { return number * number; }
EXPORT void* cheri_jni_choose(int which) { return which != 0 ? (void*)negate : (void*)square; }
EXPORT int cheri_jni_call(int (*function)(int)) { return function(3); }

EXPORT void cheri_jni_free(void* block) { free(block); }
