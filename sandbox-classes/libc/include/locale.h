/* newlib's header, with glibc's categories. */
#ifndef _CHERI_JNI_LOCALE_H
#define _CHERI_JNI_LOCALE_H

#include <newlib/locale.h>

#undef LC_ALL
#undef LC_COLLATE
#undef LC_CTYPE
#undef LC_MONETARY
#undef LC_NUMERIC
#undef LC_TIME
#undef LC_MESSAGES

#define LC_CTYPE 0
#define LC_NUMERIC 1
#define LC_TIME 2
#define LC_COLLATE 3
#define LC_MONETARY 4
#define LC_MESSAGES 5
#define LC_ALL 6

#endif
