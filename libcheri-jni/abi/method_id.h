// What a sandbox may read from a method ID, to convert a variadic call without asking its host. C and C++ share this
// file. The host never relies on these bits: it compares the whole ID with the one that it gave out.
#ifndef CHERI_JNI_ABI_METHOD_ID_H
#define CHERI_JNI_ABI_METHOD_ID_H

// If a method has no floating-point parameter, and at most CHERI_JNI_MAXIMUM_HINTED of them, the low byte of its ID is
// (count << CHERI_JNI_HINT_SHIFT) | CHERI_JNI_HINT_PRESENT.
enum {
  CHERI_JNI_HINT_MASK = 0x0F,
  CHERI_JNI_HINT_PRESENT = 0x0F,
  CHERI_JNI_HINT_SHIFT = 4,
  CHERI_JNI_MAXIMUM_HINTED = 15,
};

#endif
