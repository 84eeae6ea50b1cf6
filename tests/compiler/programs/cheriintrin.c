#include <cheriintrin.h>

#include "case.h"

CASE(reads_bounds_and_permissions) {
  char* block = malloc(40);
  EXPECT(cheri_is_valid(block) && cheri_is_unsealed(block) && cheri_is_invalid(NULL));
  EXPECT(cheri_length_get(block + 8) == 40 && cheri_offset_get(block + 8) == 8);
  EXPECT(cheri_base_get(block + 8) == cheri_address_get(block));
  EXPECT((cheri_perms_get(block) & CHERI_PERM_STORE) != 0 && (cheri_perms_get("text") & CHERI_PERM_STORE) == 0);
  EXPECT(cheri_is_sealed((void*)reads_bounds_and_permissions));
  free(block);
  EXPECT(!cheri_tag_get(block));
}

CASE(narrowed_bounds) {
  int* block = calloc(10, sizeof(int));
  int* part = cheri_bounds_set(block + 2, 2 * sizeof(int));
  part[1] = 7;
  EXPECT(block[3] == 7);
  part[2] = 8;  // faults: 4-byte write at offset 8
}

CASE(bounds_cannot_grow) {
  HIDE(cheri_bounds_set((char*)malloc(8), 9));  // faults: heap block (8 bytes)
}

CASE(narrowed_permissions) {
  int* block = calloc(10, sizeof(int));
  int* view = cheri_perms_clear(block + 5, CHERI_PERM_STORE);
  block[0] = 3;
  EXPECT(view[-5] == 3);
  view[0] = 1;  // faults: 4-byte write
}

CASE(no_permission_to_load_pointers) {
  char** block = calloc(2, sizeof(char*));
  char** data_only = cheri_perms_and(block, CHERI_PERM_LOAD | CHERI_PERM_STORE);
  EXPECT(*(volatile long*)data_only == 0);
  HIDE(data_only[1]);  // faults: pointer
}

NOINLINE static char* narrow_a_local(void) {
  char local[8];
  return cheri_bounds_set(local, 4);
}
CASE(narrowed_local_ends_with_its_function) {
  HIDE(*narrow_a_local());  // faults: 1-byte read
}

// Otherwise a program that has no other narrowing would not report the ends of its locals.
CASE(narrowing_must_be_evident) {
  char local[8];
  __cheri_jni_host_call(HIDE(CHERI_JNI_NARROW), (unsigned long)local, 4, 1, 0, 0);  // faults: undefined behaviour
}

CASE(read_is_not_blamed_for_a_write) {
  const int* view = cheri_perms_clear((int*)calloc(2, sizeof(int)), CHERI_PERM_STORE);
  const int last = view[1];
  *(int*)view = last + 1;  // faults: 4-byte write at offset 0
}
