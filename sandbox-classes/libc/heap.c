// The heap is the host's, which gives every block a capability of exactly its size.
#include <malloc.h>
#include <stdlib.h>

#include "sandbox-classes/libc/host.h"

static void* allocated(word pointer) {
  if (pointer == 0) {
    errno = ENOMEM;
  }
  return (void*)pointer;
}

// A size that overflows stays too large to allocate.
static size_t product(size_t count, size_t size) {
  size_t result = 0;
  return __builtin_mul_overflow(count, size, &result) ? (size_t)-1 : result;
}

void* malloc(size_t size) { return allocated(HOST_CALL(CHERI_JNI_ALLOCATE, size)); }
void* calloc(size_t count, size_t size) {
  return allocated(HOST_CALL(CHERI_JNI_ALLOCATE_ZEROED, product(count, size)));
}
void* reallocarray(void* block, size_t count, size_t size) { return realloc(block, product(count, size)); }

void free(void* block) {
  if (block != NULL) {
    HOST_CALL(CHERI_JNI_FREE, block);
  }
}

void* realloc(void* block, size_t size) {
  if (block == NULL) {
    return malloc(size);
  }
  if (size == 0) {
    free(block);
    return NULL;
  }
  return allocated(HOST_CALL(CHERI_JNI_REALLOCATE, block, size));
}

size_t malloc_usable_size(void* block) { return __cheri_jni_readable(block); }

int malloc_trim(size_t padding) { return 0; }  // The host decides when to give memory back.

// Every block's pointer is aligned to 64 MiB. For more, this gives a size that is too large to allocate.
static size_t size_if_aligned(size_t alignment, size_t size) {
  if (alignment > (size_t)1 << 26) {
    unsupported("align a block to more than 64 MiB");
    return (size_t)-1;
  }
  return size;
}

int posix_memalign(void** result, size_t alignment, size_t size) {
  if (alignment < sizeof(void*) || (alignment & (alignment - 1)) != 0) {
    return EINVAL;
  }
  void* block = (void*)HOST_CALL(CHERI_JNI_ALLOCATE, size_if_aligned(alignment, size));
  if (block == NULL) {
    return ENOMEM;
  }
  *result = block;
  return 0;
}

void* aligned_alloc(size_t alignment, size_t size) { return malloc(size_if_aligned(alignment, size)); }
void* memalign(size_t alignment, size_t size) { return malloc(size_if_aligned(alignment, size)); }
void* valloc(size_t size) { return malloc(size); }
