// The source of heap.sandbox, which the first release's compiler wrote, with version 1's pointers. Never rebuild that
// file. It was made by `cheri-jni cc -O2 heap.c -o heap.sandbox`, and links none of newlib.
#include <cheriintrin.h>
#include <jni.h>
#include <stdint.h>
#include <stdlib.h>

#define METHOD(name) JNICALL Java_org_cherijni_tests_binding_ReleasedFileTest_##name

struct node {
  struct node* next;
  jlong number;
};

static jlong twice(jlong number) { return 2 * number; }

// Pointers in static data, both as such and as integers.
static struct node last = {NULL, 1};
static struct node first = {&last, 20};
static struct node* volatile list = &first;
static volatile uintptr_t hidden = (uintptr_t)&first.number;
static jlong (*volatile operation)(jlong) = twice;
static _Thread_local jlong calls = 100;

__attribute__((noinline)) static void add(jlong* volatile total, jlong number) { *total += number; }

// Adds so many nodes, each after many uses of a slot or few, and sums the list in a local that escapes.
JNIEXPORT jlong METHOD(grow)(JNIEnv* env, jclass type, jint count, jint churn) {
  for (jint index = 0; index < count; ++index) {
    for (jint round = 0; round < churn; ++round) {
      free(malloc(sizeof(struct node)));
    }
    struct node* node = aligned_alloc((size_t)1 << 30, sizeof *node);
    *node = (struct node){list, (uintptr_t)node % ((size_t)1 << 30) == 0 ? 1000 : 0};
    list = cheri_bounds_set(node, sizeof *node);
  }
  jlong total = operation(*(jlong*)hidden) + ++calls;
  for (const struct node* node = list; node != NULL; node = node->next) {
    add(cheri_bounds_set(&total, sizeof total), node->number);
  }
  return total;
}

JNIEXPORT jlong METHOD(freed)(JNIEnv* env, jclass type) {
  jlong* block = malloc(sizeof *block);
  free(block);
  return (jlong)block;
}

JNIEXPORT jlong METHOD(read)(JNIEnv* env, jclass type, jlong pointer) { return *(jlong*)pointer; }

JNIEXPORT void METHOD(exhaust)(JNIEnv* env, jclass type) {
  while ((hidden = (uintptr_t)malloc(1)) != 0) {
  }
}
