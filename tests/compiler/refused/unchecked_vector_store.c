#include <emmintrin.h>
int main(int count, char** arguments) {
  const __m128i mask = _mm_set1_epi32(count);
  _mm_maskmoveu_si128(mask, mask, *arguments);  // refused: the built-in operation "x86.sse2.maskmov.dqu"
}
