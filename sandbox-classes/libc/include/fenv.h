/* Sandboxes share the floating-point unit with Java, so they always round to nearest. */
#ifndef _CHERI_JNI_FENV_H
#define _CHERI_JNI_FENV_H

#define FE_TONEAREST 0

int fegetround(void);
int fesetround(int);

#endif
