// What foreign.h needs of a capability sandbox. Its functions can be called only with their own types, so
// compiler/prepare/foreign.cc writes a thunk for each type, and the two tables here.
#include <stddef.h>

#include "libcheri-jni/abi/operations.h"
#include "sandbox-classes/jni/foreign.h"

int* __errno(void);
void* calloc(size_t count, size_t size);
void* malloc(size_t size);
void* realloc(void* block, size_t size);
void free(void* block);
void abort(void);
int strcmp(const char* one, const char* other);
size_t strlen(const char* text);

// Each ends with a row of nulls.
extern const struct symbol {
  const char* name;
  const void* address;
} __cheri_jni_symbols[];

extern const struct callee {
  const void* function;
  void (*thunk)(const void* function, struct cheri_jni_call_frame* frame);
} __cheri_jni_callees[];

// Java commonly calls these on a library's pointers.
static const struct symbol c_library[] = {{"calloc", (const void*)calloc}, {"free", (const void*)free},
                                          {"malloc", (const void*)malloc}, {"realloc", (const void*)realloc},
                                          {"strlen", (const void*)strlen}, {NULL, NULL}};

// A hash table that is at most half full. Function pointers are numbered in steps of 16.
static struct callee* callees;
static size_t callee_mask;

static struct callee* place_of(uint64_t function) {
  size_t index = function >> 4 & callee_mask;
  while (callees[index].function != NULL && (uint64_t)callees[index].function != function) {
    index = (index + 1) & callee_mask;
  }
  return &callees[index];
}

__attribute__((constructor)) static void index_callees(void) {
  for (size_t count = 0; __cheri_jni_callees[count].function != NULL; ++count) {
    callee_mask = callee_mask > 2 * count ? callee_mask : 2 * callee_mask + 1;
  }
  callees = calloc(callee_mask + 1, sizeof *callees);
  if (callees == NULL) {
    abort();
  }
  for (const struct callee* each = __cheri_jni_callees; each->function != NULL; ++each) {
    *place_of((uint64_t)each->function) = *each;
  }
}

static void call_with_frame(uint64_t function, struct cheri_jni_call_frame* frame) {
  const struct callee* callee = place_of(function);
  const uint64_t offset = function - CHERI_JNI_FIRST_CAPABILITY_STUB;
  if (callee->function != NULL) {
    callee->thunk(callee->function, frame);
  } else if (offset / CHERI_JNI_UPCALL_STUB_SIZE < CHERI_JNI_UPCALL_STUBS) {
    __cheri_jni_upcall(offset / CHERI_JNI_UPCALL_STUB_SIZE, frame);
  } else {
    ((void (*)(void))function)();  // The fault says what is wrong with it.
  }
}

int __cheri_jni_invoke(uint64_t function, struct cheri_jni_call_frame* frame, uint64_t stack_words) {
  call_with_frame(function, frame);
  return *__errno();
}

static uint64_t invoke_simple(uint64_t function, uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
                              uint64_t f) {
  struct cheri_jni_call_frame frame = {.integers = {a, b, c, d, e, f}};
  call_with_frame(function, &frame);
  return frame.results[0];
}

SIMPLE_CALLS(invoke_simple)

static const void* find_in(const struct symbol* table, const char* name) {
  while (table->name != NULL && strcmp(table->name, name) != 0) {
    ++table;
  }
  return table->address;
}

uint64_t __cheri_jni_find(const char* name) {
  const void* own = find_in(__cheri_jni_symbols, name);
  return (uint64_t)(own != NULL ? own : find_in(c_library, name));
}

FOREIGN(jlong, stubs) { return (jlong)CHERI_JNI_FIRST_CAPABILITY_STUB; }

FOREIGN(jlong, lend, jobject buffer) {
  const uint64_t pointer = (uint64_t)(*env)->GetDirectBufferAddress(env, buffer);
  __cheri_jni_host_call(CHERI_JNI_HOLD_POINTERS, pointer, 0, 0, 0, 0);
  return (jlong)pointer;
}

static uint64_t describe(uint64_t pointer, enum cheri_jni_property property) {
  return __cheri_jni_host_call(CHERI_JNI_DESCRIBE, pointer, property, 0, 0, 0);
}

// A bad pointer is Java's to report, so that the instance carries on.
FOREIGN(jobject, show, jlong pointer, jlong size) {
  const uint64_t offset = pointer - describe(pointer, CHERI_JNI_START);
  const uint64_t length = describe(pointer, CHERI_JNI_LENGTH);
  if (describe(pointer, CHERI_JNI_IS_VALID) == 0 || describe(pointer, CHERI_JNI_IS_SEALED) != 0 || offset > length) {
    return NULL;
  }
  const jlong room = length - offset < INT32_MAX ? (jlong)(length - offset) : INT32_MAX;
  return (*env)->NewDirectByteBuffer(env, (void*)pointer, size < room ? size : room);
}
