#ifndef _CHERI_JNI_SCHED_H
#define _CHERI_JNI_SCHED_H

#include <sys/types.h>

int sched_yield(void);

#endif
