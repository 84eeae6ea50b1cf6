// What each compute benchmark provides. The same source is built plainly, as a sandbox class, with AddressSanitizer,
// and through WebAssembly.
#ifndef CHERI_JNI_BENCH_WORKLOAD_H
#define CHERI_JNI_BENCH_WORKLOAD_H

#include <stdint.h>

// Gives a digest of its results, or 0 on failure.
uint64_t workload(const unsigned char* input, uint32_t length);

// Of a sample of the bytes, so that it takes no time to speak of.
static inline uint64_t digest(const unsigned char* bytes, uint32_t length) {
  uint64_t hash = length;
  for (uint32_t index = 0; index < length; index += 251) {
    hash = hash * 31 + bytes[index];
  }
  return hash;
}

#endif
