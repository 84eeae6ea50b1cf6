// Compresses the input as one block, and expands it again. Only the round trip is compared: lz4 hashes differently
// where pointers have 32 bits, as in WebAssembly.
#include <lz4.h>
#include <stdlib.h>

#include "bench/native/workload.h"

uint64_t workload(const unsigned char* input, uint32_t length) {
  const int room = LZ4_compressBound((int)length);
  // Kept, as the input never changes. glibc would give them back to the kernel each time, and slow plain JNI by 40%.
  static char* packed;
  static char* unpacked;
  if (packed == NULL) {
    packed = malloc(room);
    unpacked = malloc(length);
  }
  const int size = LZ4_compress_default((const char*)input, packed, (int)length, room);
  const int done = LZ4_decompress_safe(packed, unpacked, size, (int)length) == (int)length;
  return done ? digest((unsigned char*)unpacked, length) : 0;
}
