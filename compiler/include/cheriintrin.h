// Reads and narrows a pointer's bounds and permissions in a capability sandbox, under CHERI's names.
#ifndef CHERI_JNI_CHERIINTRIN_H
#define CHERI_JNI_CHERIINTRIN_H

#include <cheri-jni/operations.h>
#include <stddef.h>

typedef unsigned long ptraddr_t;

typedef enum {
  CHERI_PERM_LOAD = 1,
  CHERI_PERM_STORE = 2,
  CHERI_PERM_LOAD_CAP = 4,
  CHERI_PERM_STORE_CAP = 8
} cheri_perms_t;

unsigned long __cheri_jni_host_call(unsigned long, unsigned long, unsigned long, unsigned long, unsigned long,
                                    unsigned long);

static __inline__ unsigned long __cheri_jni_describe(const volatile void* pointer, enum cheri_jni_property property) {
  return __cheri_jni_host_call(CHERI_JNI_DESCRIBE, (unsigned long)pointer, property, 0, 0, 0);
}

// Every permission needs CHERI_PERM_LOAD, and CHERI_PERM_STORE_CAP needs all the others.
static __inline__ void* __cheri_jni_narrow(unsigned long start, size_t length, unsigned long permissions) {
  const unsigned long others = CHERI_PERM_LOAD | CHERI_PERM_STORE | CHERI_PERM_LOAD_CAP;
  if ((permissions & others) != others) {
    permissions &= (permissions & CHERI_PERM_LOAD) ? others : 0;
  }
  return (void*)__cheri_jni_host_call(CHERI_JNI_NARROW, start, length, permissions, 0, 0);
}

static __inline__ void* __cheri_jni_bounds_set(const volatile void* pointer, size_t length) {
  return __cheri_jni_narrow((unsigned long)pointer, length, __cheri_jni_describe(pointer, CHERI_JNI_PERMISSIONS));
}

static __inline__ void* __cheri_jni_perms_and(const volatile void* pointer, unsigned long mask) {
  const unsigned long start = __cheri_jni_describe(pointer, CHERI_JNI_START);
  char* narrowed = (char*)__cheri_jni_narrow(start, __cheri_jni_describe(pointer, CHERI_JNI_LENGTH),
                                             __cheri_jni_describe(pointer, CHERI_JNI_PERMISSIONS) & mask);
  return narrowed + ((unsigned long)pointer - start);
}

#define cheri_address_get(pointer) ((ptraddr_t)(pointer))
#define cheri_base_get(pointer) ((ptraddr_t)__cheri_jni_describe((pointer), CHERI_JNI_START))
#define cheri_length_get(pointer) ((size_t)__cheri_jni_describe((pointer), CHERI_JNI_LENGTH))
#define cheri_offset_get(pointer)                                         \
  __extension__({                                                         \
    const volatile void* __cheri_pointer = (pointer);                     \
    cheri_address_get(__cheri_pointer) - cheri_base_get(__cheri_pointer); \
  })
#define cheri_perms_get(pointer) ((cheri_perms_t)__cheri_jni_describe((pointer), CHERI_JNI_PERMISSIONS))
#define cheri_tag_get(pointer) (__cheri_jni_describe((pointer), CHERI_JNI_IS_VALID) != 0)
#define cheri_is_valid(pointer) cheri_tag_get(pointer)
#define cheri_is_invalid(pointer) (!cheri_tag_get(pointer))
#define cheri_is_sealed(pointer) (__cheri_jni_describe((pointer), CHERI_JNI_IS_SEALED) != 0)
#define cheri_is_unsealed(pointer) (!cheri_is_sealed(pointer))

// These give a new pointer to the same memory, which ends when the original does. It compares unequal to the original.
#define __cheri_jni_like(pointer) __typeof__(1 ? (pointer) : (pointer))
#define cheri_bounds_set(pointer, length) ((__cheri_jni_like(pointer))__cheri_jni_bounds_set((pointer), (length)))
#define cheri_bounds_set_exact(pointer, length) cheri_bounds_set(pointer, length)
#define cheri_perms_and(pointer, mask) ((__cheri_jni_like(pointer))__cheri_jni_perms_and((pointer), (mask)))
#define cheri_perms_clear(pointer, mask) cheri_perms_and(pointer, ~(unsigned long)(mask))

#endif
