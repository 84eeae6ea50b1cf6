/* Linux's widths, where newlib's defaults are narrower. */
#ifndef _CHERI_JNI_MACHINE_TYPES_H
#define _CHERI_JNI_MACHINE_TYPES_H

#include <machine/_default_types.h>

#define __machine_dev_t_defined
#define __machine_ino_t_defined
#define __machine_uid_t_defined
#define __machine_gid_t_defined
#define __machine_sa_family_t_defined
#define __machine_clock_t_defined
#define __machine_clockid_t_defined
#define _NLINK_T_DECLARED
#define _USECONDS_T_DECLARED

typedef unsigned long __dev_t;
typedef unsigned long __ino_t;
typedef unsigned __uid_t;
typedef unsigned __gid_t;
typedef unsigned short __sa_family_t;
typedef unsigned long nlink_t;
typedef unsigned useconds_t;
#define _CLOCK_T_ long
#define _CLOCKID_T_ int

#endif
