#include <emmintrin.h>
int main(int count, char** arguments) {
  _mm_maskmoveu_si128(_mm_set1_epi8(1), _mm_set1_epi32(count),
                      *arguments);  // refused: the built-in operation "x86.sse2.maskmov.dqu"
}
