// Needs: avx2
#include <immintrin.h>

#include "case.h"

#define AVX2 __attribute__((target("avx2")))

AVX2 NOINLINE static int shuffle_and_sum(const int* numbers) {
  const __m256i reversed = _mm256_permutevar8x32_epi32(_mm256_loadu_si256((const __m256i*)numbers),
                                                       _mm256_setr_epi32(7, 6, 5, 4, 3, 2, 1, HIDE(0)));
  return _mm256_extract_epi32(_mm256_hadd_epi32(reversed, reversed), 0);
}
CASE(avx_intrinsics) {
  const int numbers[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  EXPECT(shuffle_and_sum(HIDE(numbers)) == 15);
}

// The vectoriser makes masked accesses of this, and only the lanes that are on may be checked.
AVX2 NOINLINE static void copy_chosen(int* restrict to, const int* restrict from, const int* restrict chosen, int count) {
  for (int index = 0; index < count; ++index) {
    if (chosen[index] != 0) {
      to[index] = from[index];  // faults: 4-byte read at offset 40 of a heap block (40 bytes)
    }
  }
}
CASE(masked_lane_is_checked) {
  int chosen[64] = {[10] = 1};
  copy_chosen(calloc(64, 4), calloc(10, 4), HIDE(chosen), HIDE(64));
}

CASE(masked_off_lane_is_not) {
  int chosen[64] = {[9] = 1};
  copy_chosen(calloc(10, 4), calloc(10, 4), HIDE(chosen), HIDE(64));
}
