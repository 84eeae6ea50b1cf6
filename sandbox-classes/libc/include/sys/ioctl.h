#ifndef _CHERI_JNI_SYS_IOCTL_H
#define _CHERI_JNI_SYS_IOCTL_H

#define FIONREAD 0x541B
#define FIONBIO 0x5421

int ioctl(int, unsigned long, ...);

#endif
