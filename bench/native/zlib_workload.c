// Compresses the input at the default level, and expands it again.
#include <stdlib.h>
#include <zlib.h>

#include "bench/native/workload.h"

uint64_t workload(const unsigned char* input, uint32_t length) {
  unsigned char* packed = malloc(length);
  unsigned char* unpacked = malloc(length);
  z_stream packer = {.next_in = (Bytef*)input, .avail_in = length, .next_out = packed, .avail_out = length};
  int done = deflateInit(&packer, Z_DEFAULT_COMPRESSION) == Z_OK && deflate(&packer, Z_FINISH) == Z_STREAM_END;
  z_stream unpacker = {.next_in = packed, .avail_in = packer.total_out, .next_out = unpacked, .avail_out = length};
  done = done && inflateInit(&unpacker) == Z_OK && inflate(&unpacker, Z_FINISH) == Z_STREAM_END;
  const uint64_t result = done ? digest(packed, packer.total_out) ^ digest(unpacked, unpacker.total_out) : 0;
  deflateEnd(&packer);
  inflateEnd(&unpacker);
  free(packed);
  free(unpacked);
  return result;
}
