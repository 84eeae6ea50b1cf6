/* newlib's header, and the long double functions that are exact. */
#ifndef _CHERI_JNI_MATH_H
#define _CHERI_JNI_MATH_H

#include <newlib/math.h>

#if __ISO_C_VISIBLE >= 1999
#undef isinf
#define isinf(value) __builtin_isinf_sign(value) /* Negative for minus infinity, as in glibc. */

long double fabsl(long double);
long double copysignl(long double, long double);
long double sqrtl(long double);
long double rintl(long double);
long double nearbyintl(long double);
long double truncl(long double);
long double floorl(long double);
long double ceill(long double);
long double roundl(long double);
long double modfl(long double, long double*);
long double fmodl(long double, long double);
long double fmaxl(long double, long double);
long double fminl(long double, long double);
long double frexpl(long double, int*);
long double ldexpl(long double, int);
long double scalbnl(long double, int);
#endif

#endif
