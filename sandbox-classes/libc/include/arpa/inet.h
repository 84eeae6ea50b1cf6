#ifndef _CHERI_JNI_ARPA_INET_H
#define _CHERI_JNI_ARPA_INET_H

#include <netinet/in.h>

int inet_pton(int, const char*, void*);
const char* inet_ntop(int, const void*, char*, socklen_t);
int inet_aton(const char*, struct in_addr*);
in_addr_t inet_addr(const char*);
char* inet_ntoa(struct in_addr);

#endif
