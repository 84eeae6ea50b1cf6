/* The end of <sys/types.h>. */
#ifndef _CHERI_JNI_MACHINE_TYPES_H
#define _CHERI_JNI_MACHINE_TYPES_H

#undef quad
#undef physadr

#if __GNU_VISIBLE || defined(_LARGEFILE64_SOURCE)
typedef off_t off64_t;
typedef off_t loff_t;
typedef ino_t ino64_t;
#endif

#endif
