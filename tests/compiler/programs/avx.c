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
AVX2 NOINLINE static void copy_chosen(int* restrict to, const int* restrict from, const int* restrict chosen,
                                      int count) {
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

// These two put vectors on the native stack with aligned moves. Each runs at both alignments that the stack can have.
typedef float many_floats __attribute__((vector_size(128)));
AVX2 NOINLINE static __m256 sum_of_nine(__m256 a, __m256 b, __m256 c, __m256 d, __m256 e, __m256 f, __m256 g, __m256 h,
                                        __m256 i) {
  return a + b + c + d + e + f + g + h + i;
}
AVX2 NOINLINE static void use_aligned_stack(void) {
#define ONES _mm256_set1_ps(HIDE(1.0F))
  EXPECT(HIDE(sum_of_nine)(ONES, ONES, ONES, ONES, ONES, ONES, ONES, ONES, ONES)[7] == 9);
  many_floats floats = HIDE(1.0F) + (many_floats){0};
  floats[HIDE(20)] = 3;
  EXPECT(floats[HIDE(20)] == 3);
}
NOINLINE static void descend(int depth, void (*then)(void)) {
  if (depth == 0) {
    then();
  } else {
    HIDE(descend)(depth - 1, then);
  }
}
NOINLINE static void pass_on(void (*then)(void)) { then(); }
CASE(stack_is_aligned_for_wide_vectors) {
  for (int depth = 0; depth < 2; ++depth) {
    descend(HIDE(depth), use_aligned_stack);
    HIDE(pass_on)(use_aligned_stack);
  }
}

AVX2 NOINLINE static void fault_in_realigned_frame(void) {
  many_floats floats = HIDE(1.0F) + (many_floats){0};
  floats[HIDE(20)] = 3;
  *HIDE((float*)NULL) = floats[HIDE(2)];
}
CASE(trace_passes_a_realigned_frame) {
  fault_in_realigned_frame();  // faults: null pointer
}
