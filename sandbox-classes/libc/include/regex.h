#ifndef _CHERI_JNI_REGEX_H
#define _CHERI_JNI_REGEX_H

#include <sys/types.h>

/* newlib's header needs those types first. */
#include <newlib/regex.h>

#endif
