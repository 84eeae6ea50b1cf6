/* Linux's error numbers, so that nothing from the host needs translating. */
#ifndef _CHERI_JNI_SYS_ERRNO_H
#define _CHERI_JNI_SYS_ERRNO_H

#include <asm-generic/errno.h>
#include <sys/reent.h>

#define ENOTSUP EOPNOTSUPP

int* __errno(void);
#define errno (*__errno())
#define __errno_r(state) ((state)->_errno)

#endif
