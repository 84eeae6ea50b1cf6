// Decodes a PNG and a JPEG. The input is the PNG's length in four bytes, then the two files.
#include <string.h>

#include "bench/native/workload.h"

// WebAssembly has no SSE2, and every variant must run the same code.
#define STBI_NO_SIMD
#define STBI_NO_STDIO
#define STBI_NO_THREAD_LOCALS
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STB_IMAGE_IMPLEMENTATION
#include <stb_image.h>

static uint64_t decode(const unsigned char* file, uint32_t length) {
  int width = 0;
  int height = 0;
  unsigned char* pixels = stbi_load_from_memory(file, (int)length, &width, &height, NULL, 3);
  const uint64_t result = pixels == NULL ? 0 : digest(pixels, width * height * 3);
  stbi_image_free(pixels);
  return result;
}

uint64_t workload(const unsigned char* input, uint32_t length) {
  uint32_t first = 0;
  memcpy(&first, input, sizeof first);
  input += sizeof first;
  const uint64_t png = decode(input, first);
  const uint64_t jpeg = decode(input + first, length - sizeof first - first);
  return png == 0 || jpeg == 0 ? 0 : png ^ jpeg;
}
