#include <xmmintrin.h>
int main(void) {
  _mm_setcsr(0);  // refused: the built-in operation "x86.sse.ldmxcsr"
}
