// What a sandbox and its host agree on for the foreign-function API. C and C++ share this header. It is part of the
// .sandbox format.
#ifndef CHERI_JNI_ABI_FOREIGN_H
#define CHERI_JNI_ABI_FOREIGN_H

#include <stdint.h>

// Two more of the operations in operations.h.
enum cheri_jni_foreign_operation {
  CHERI_JNI_HOLD_POINTERS = 0xf0,  // (pointer to a direct buffer's loan): pointers may be kept in it from now on
  CHERI_JNI_UPCALL = 0x17f,        // (number of the stub, pointer to a cheri_jni_call_frame): fills in its results
};

enum { CHERI_JNI_UPCALL_STUBS = 16384, CHERI_JNI_UPCALL_STUB_SIZE = 16 };

// A capability sandbox's stubs have no code. They are function pointers that no function has, from this one on.
#define CHERI_JNI_FIRST_CAPABILITY_STUB UINT64_C(0x7e80000000000000)

// One call of a C function, as the processor's convention makes it.
struct cheri_jni_call_frame {
  uint64_t integers[6];
  uint64_t floats[8];
  const uint64_t* stack;
  uint64_t results[4];  // The first integer register, the first floating one, and then the second of each.
};

#endif
