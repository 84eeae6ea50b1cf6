// Tiny functions for the runtime's tests to compose. Addresses come in as integers, so nothing is optimised away.
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "libcheri-jni/abi/operations.h"

// Only functions named Java_* are exported, so a global is found through one.
#define EXPOSE(global) \
  word Java_address_of_##global(void) { return (word) & (global); }

typedef unsigned long word;
word __cheri_jni_host_call(word operation, word, word, word, word, word);

static word host(word operation, word a, word b, word c) { return __cheri_jni_host_call(operation, a, b, c, 0, 0); }
word Java_host(word operation, word a, word b, word c) {
  // The compiler lets a program narrow only where it can see that it does.
  return operation == CHERI_JNI_NARROW ? host(CHERI_JNI_NARROW, a, b, c) : host(operation, a, b, c);
}

// Runs the test's own code, as a JNI function would.
static word call_back(word value) { return host(CHERI_JNI_ENV_FUNCTION, value, 0, 0); }

static word counter = 7;
static word scratch[8];
static const char greeting[] = "hello from the probe";
static word constructed;
EXPOSE(counter)
EXPOSE(scratch)
EXPOSE(greeting)
EXPOSE(constructed)

__attribute__((constructor)) static void construct(void) { *(volatile word*)&constructed += 1; }

static void count_at_exit(void) { counter += 100; }
word Java_count_at_exit(void) { return atexit(count_at_exit); }

void Java_nothing(void) {}
word Java_count(void) { return ++counter; }

double Java_mix(word a, word b, word c, word d, word e, word f, double x, word g, word h, word i) {
  return x + (double)(a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i);
}

static word twice(word value) { return 2 * value; }
EXPOSE(twice)
word Java_call_pointer(word function, word value) { return ((word(*)(word))function)(value); }

word Java_load(word address) { return *(volatile unsigned*)address; }
void Java_store(word address, word value) { *(volatile unsigned*)address = (unsigned)value; }
word Java_load_word(word address) { return *(volatile word*)address; }
void Java_store_word(word address, word value) { *(volatile word*)address = value; }
word Java_load_pointer(word address) { return (word) * (char* volatile*)address; }
void Java_store_pointer(word address) { *(const char* volatile*)address = greeting; }
void Java_copy(word to, word from, word size) { memmove((void*)to, (const void*)from, size); }

word Java_load_after_call_back(word address) {
  const word before = Java_load(address);
  return before + Java_load(call_back(address));
}

// Shows the host a local array, and gives its first element afterwards.
word Java_with_local(void) {
  unsigned local[4] = {11, 12, 13, 14};
  call_back((word)local);
  return local[0];
}

word Java_narrow_local(word length) {
  unsigned local[4] = {11, 12, 13, 14};
  return call_back(host(CHERI_JNI_NARROW, (word)&local[1], length, 15));
}

word Java_index_local(word index) {
  volatile unsigned local[4] = {0};
  return local[index];
}

__attribute__((noinline)) static void innermost(word address) { *(volatile unsigned*)address = 1; }  // Line: innermost
static inline void inlined(word address) { innermost(address); }
word Java_outermost(word address) {
  inlined(address);  // Line: outermost
  return Java_count();
}

word Java_divide(word left, word right) { return (word)((long)left / (long)right); }
void Java_trap(void) { __builtin_trap(); }

word Java_recurse(word depth) {
  if (depth == 0) {
    return 0;
  }
  const word below = Java_recurse(depth - 1);
  *(volatile word*)&counter = below;
  return below + 1;
}

word Java_use_stack(word size) {
  char local[size];
  memset(local, 1, size);
  return call_back((word)local);
}

static _Thread_local word per_thread = 100;
word Java_count_per_thread(void) { return ++per_thread; }

// Each of these adds one to `arrived` as it begins to loop, and stops when `released` is set.
static atomic_uint arrived;
static atomic_uint released;
EXPOSE(arrived)
EXPOSE(released)

static void arrive(void) { atomic_fetch_add(&arrived, 1); }
static int is_released(void) { return atomic_load_explicit(&released, memory_order_relaxed) != 0; }

word Java_spin_holding(word value) {
  for (arrive(); !is_released();) {
  }
  return value;
}

word Java_spin_in_x87(void) {
  long double sum = 1;
  for (arrive(); !is_released();) {
    sum = sum * 0.5L + 3;
  }
  return (word)sum;
}

void Java_spin_in_memmove(word block, word size) {
  for (arrive(); !is_released();) {
    memmove((char*)block + 1, (char*)block, size - 1);
  }
}

void Java_spin_in_host_calls(void) {
  for (arrive(); !is_released();) {
    host(CHERI_JNI_THREAD_IDENTITY, 0, 0, 0);
  }
}

// Moves `value` between a register and a global, so that only a scan that stops the thread sees it for certain.
void Java_juggle(word value) {
  *(volatile word*)&scratch[0] = value;
  for (arrive(); !is_released();) {
    const word held = *(volatile word*)&scratch[0];
    *(volatile word*)&scratch[0] = 0;
    *(volatile word*)&scratch[0] = held;
  }
}

// Keeps the bounds of `address` in registers.
static volatile word writes;
EXPOSE(writes)

void Java_spin_writing(word address) {
  for (arrive(); !is_released(); ++writes) {
    *(volatile unsigned*)address += 1;
  }
}

static void spinner(void) {
  for (arrive(); !is_released();) {
  }
}
EXPOSE(spinner)

word Java_churn(word pairs, word size) {
  word sum = 0;
  for (word index = 0; index < pairs; ++index) {
    volatile unsigned char* block = malloc(size);
    block[size - 1] = 1;
    sum += block[size - 1];
    free((void*)block);
  }
  return sum;
}

// Builds a list in which each node has its own number, and gives their sum from a walk.
struct node {
  struct node* next;
  word number;
};
static struct node* list;

word Java_build_list(word length) {
  for (word number = 1; number <= length; ++number) {
    struct node* node = malloc(sizeof *node);
    *node = (struct node){list, number};
    list = node;
  }
  word sum = 0;
  for (const struct node* node = list; node != NULL; node = node->next) {
    sum += node->number;
  }
  return sum;
}

void Java_free_list(void) {
  while (list != NULL) {
    struct node* node = list;
    list = node->next;
    free(node);
  }
}

void Java_allocate_until_refused(word size) {
  while (host(CHERI_JNI_ALLOCATE, size, 0, 0) != 0) {
  }
}

// Two racing roles: one replaces a shared block with others of every size, and the other writes to whichever it sees.
static unsigned char* _Atomic contested;

void Java_replace_blocks(word rounds) {
  for (word round = 0; round < rounds; ++round) {
    free(atomic_exchange(&contested, malloc(16 + (round % 64) * 4096)));
  }
}

void Java_write_to_blocks(void) {
  for (arrive(); !is_released();) {
    volatile unsigned char* block = atomic_load(&contested);
    for (int index = 0; block != NULL && index < 16; ++index) {
      block[index] = 0xAA;
    }
  }
}
