#ifndef _CHERI_JNI_SYS_UN_H
#define _CHERI_JNI_SYS_UN_H

#include <sys/socket.h>

struct sockaddr_un {
  sa_family_t sun_family;
  char sun_path[108];
};

#endif
