/* newlib's header, and C11's macros. */
#ifndef _CHERI_JNI_COMPLEX_H
#define _CHERI_JNI_COMPLEX_H

#include <newlib/complex.h>

#define CMPLX(real, imaginary) __builtin_complex((double)(real), (double)(imaginary))
#define CMPLXF(real, imaginary) __builtin_complex((float)(real), (float)(imaginary))
#define CMPLXL(real, imaginary) __builtin_complex((long double)(real), (long double)(imaginary))

#endif
