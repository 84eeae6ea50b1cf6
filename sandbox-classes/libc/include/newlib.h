/* How newlib is configured. Public headers keep to C89, as programs may be compiled with -ansi. */
#ifndef _CHERI_JNI_NEWLIB_H
#define _CHERI_JNI_NEWLIB_H

#include <_newlib_version.h>

#define _WANT_IO_C99_FORMATS 1
#define _WANT_IO_LONG_LONG 1
#define _WANT_IO_LONG_DOUBLE 1
#define _WANT_IO_POS_ARGS 1
#define _HAVE_LONG_DOUBLE 1
#define _FVWRITE_IN_STREAMIO 1
#define _UNBUF_STREAM_OPT 1
#define _WIDE_ORIENT 1
#define _MB_LEN_MAX 16
#define _ATEXIT_DYNAMIC_ALLOC 1
#define _REENT_GLOBAL_ATEXIT 1
#define _WANT_REENT_GLOBAL_STDIO_STREAMS 1
#define __DYNAMIC_REENT__ 1
#define __OBSOLETE_MATH 0

#define __BUFSIZ__ 8192
#define __FILENAME_MAX__ 4096
#define _READ_WRITE_RETURN_TYPE _ssize_t
#define _READ_WRITE_BUFSIZE_TYPE size_t
#define _CLOCKS_PER_SEC_ 1000000L
#define __TM_GMTOFF tm_gmtoff
#define __TM_ZONE tm_zone
#define FD_SETSIZE 1024

/* newlib has constants for how the "C" locale writes numbers. These lead it to the current locale's. */
#ifdef _COMPILING_NEWLIB
#define _C_numeric_locale (*__cheri_jni_numeric_locale())
#endif

#endif
