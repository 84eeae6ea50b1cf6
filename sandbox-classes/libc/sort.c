// A merge sort, like glibc's up to 2.36: programs have come to rely on equal elements keeping their order.
#include <stdlib.h>
#include <string.h>

#include "sandbox-classes/libc/host.h"

struct order {
  int (*plain)(const void*, const void*);
  int (*with_context)(const void*, const void*, void*);
  void* context;
};

// Inlined for each common size, so that an element is copied without a call.
__attribute__((always_inline)) static inline void merge(char* left, char* middle, char* end, size_t size, char* spare,
                                                        struct order order) {
  char* const start = left;
  char* to = spare;
  for (char* right = middle; left != middle && right != end; to += size) {
    if ((order.plain != NULL ? order.plain(left, right) : order.with_context(left, right, order.context)) <= 0) {
      memcpy(to, left, size);
      left += size;
    } else {
      memcpy(to, right, size);
      right += size;
    }
  }
  memmove(start + (to - spare), left, middle - left);  // What is left of the right half is in place.
  memcpy(start, spare, to - spare);
}

static void sort_part(char* start, size_t count, size_t size, char* spare, const struct order* order) {
  char* middle = start + count / 2 * size;
  char* end = start + count * size;
  if (count / 2 > 1) {
    sort_part(start, count / 2, size, spare, order);
  }
  if (count - count / 2 > 1) {
    sort_part(middle, count - count / 2, size, spare, order);
  }
  if (size == sizeof(int)) {
    merge(start, middle, end, sizeof(int), spare, *order);
  } else if (size == sizeof(long)) {
    merge(start, middle, end, sizeof(long), spare, *order);
  } else {
    merge(start, middle, end, size, spare, *order);
  }
}

static void sort(void* elements, size_t count, size_t size, struct order order) {
  if (count > 1 && size != 0) {
    char* spare = (char*)HOST_CALL(CHERI_JNI_ALLOCATE, count * size);
    sort_part(elements, count, size, spare, &order);
    HOST_CALL(CHERI_JNI_FREE, spare);
  }
}

void qsort(void* elements, size_t count, size_t size, int (*compare)(const void*, const void*)) {
  sort(elements, count, size, (struct order){.plain = compare});
}

void qsort_r(void* elements, size_t count, size_t size, int (*compare)(const void*, const void*, void*),
             void* context) {
  sort(elements, count, size, (struct order){.with_context = compare, .context = context});
}
