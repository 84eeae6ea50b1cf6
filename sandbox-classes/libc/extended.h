// The x87's 80-bit format, which is long double.
#ifndef CHERI_JNI_LIBC_EXTENDED_H
#define CHERI_JNI_LIBC_EXTENDED_H

#include <stdint.h>

enum { EXTENDED_BIAS = 16383, EXTENDED_SPECIAL = 0x7FFF };

union extended {
  long double value;
  struct {
    uint64_t significand;  // Its leading bit is explicit.
    uint16_t exponent : 15;
    uint16_t negative : 1;
  };
};

#endif
