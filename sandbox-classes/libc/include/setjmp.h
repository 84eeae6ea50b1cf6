/* The compiler provides setjmp and longjmp. No signal mask is ever in force, so the variants are the same. */
#ifndef _CHERI_JNI_SETJMP_H
#define _CHERI_JNI_SETJMP_H

typedef long jmp_buf[8];
typedef jmp_buf sigjmp_buf;

int setjmp(jmp_buf) __attribute__((__returns_twice__));
void longjmp(jmp_buf, int) __attribute__((__noreturn__));

#define _setjmp setjmp
#define _longjmp longjmp
#define sigsetjmp(context, save_mask) setjmp(context)
#define siglongjmp longjmp

#endif
