/* Declared but never defined, so that code that is compiled but not used does no harm. */
#ifndef _CHERI_JNI_DLFCN_H
#define _CHERI_JNI_DLFCN_H

#define RTLD_LOCAL 0
#define RTLD_LAZY 1
#define RTLD_NOW 2
#define RTLD_GLOBAL 0x100
#define RTLD_DEFAULT ((void*)0)

void* dlopen(const char*, int);
void* dlsym(void*, const char*);
int dlclose(void*);
char* dlerror(void);

#endif
