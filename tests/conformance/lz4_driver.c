// Compresses at many sizes and levels, in buffers with no byte to spare, and prints a hash of each result.
#include <assert.h>
#include <lz4.h>
#include <lz4frame.h>
#include <lz4hc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// From lz4's source, which does not install its header.
unsigned XXH32(const void* bytes, size_t size, unsigned seed);

// Noise, mixed with copies of what came before.
static char* make_input(int size) {
  char* input = malloc(size);
  unsigned state = size;
  for (int at = 0, distance = 0; at < size; ++at) {
    state = state * 1103515245 + 12345;
    if (state >> 28 == 0) {
      distance = at == 0 || (state >> 26 & 3) == 0 ? 0 : 1 + (int)(state >> 8) % (at < 70000 ? at : 70000);
    }
    input[at] = (char)(distance != 0 ? input[at - distance] : state >> 20);
  }
  return input;
}

static void try_block(const char* input, int size, int level) {
  const int bound = LZ4_compressBound(size);
  char* packed = malloc(bound);
  const int length = level < LZ4HC_CLEVEL_MIN ? LZ4_compress_fast(input, packed, size, bound, level)
                                              : LZ4_compress_HC(input, packed, size, bound, level);
  char* exact = memcpy(malloc(length), packed, length);
  char* output = malloc(size);
  const int restored = LZ4_decompress_safe(exact, output, length, size);
  assert(restored == size && memcmp(input, output, size) == 0);
  exact[length / 2] ^= 0x55;
  printf("block %d %d: %d %08x %d\n", size, level, length, XXH32(packed, length, 0),
         LZ4_decompress_safe(exact, output, length, size));
  free(output);
  free(exact);
  free(packed);
}

static void try_frame(const char* input, size_t size, int level) {
  const LZ4F_preferences_t preferences = {.frameInfo.contentChecksumFlag = 1, .compressionLevel = level};
  const size_t bound = LZ4F_compressFrameBound(size, &preferences);
  char* packed = malloc(bound);
  size_t length = LZ4F_compressFrame(packed, bound, input, size, &preferences);
  printf("frame %zu %d: %zu %08x\n", size, level, length, XXH32(packed, length, 0));

  LZ4F_dctx* context = NULL;
  LZ4F_createDecompressionContext(&context, LZ4F_VERSION);
  char* output = malloc(size);
  size_t restored = size;
  const size_t still_wanted = LZ4F_decompress(context, output, &restored, packed, &length, NULL);
  assert(still_wanted == 0 && restored == size && memcmp(input, output, size) == 0);
  LZ4F_freeDecompressionContext(context);
  free(output);
  free(packed);
}

int main(void) {
  for (int size = 1; size < 3000000; size = size * 3 + 1) {
    char* input = make_input(size);
    for (int level = 1; level <= LZ4HC_CLEVEL_MAX; level += level < 4 ? 1 : 4) {
      try_block(input, size, level);
      try_frame(input, size, level);
    }
    free(input);
  }
  return 0;
}
