// For LD_PRELOAD: says, as Linux before 5.9 and gVisor do, that a thread cannot write the base of gs.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/auxv.h>

unsigned long getauxval(unsigned long type) {
  unsigned long (*const real)(unsigned long) = (unsigned long (*)(unsigned long))dlsym(RTLD_NEXT, "getauxval");
  return type == AT_HWCAP2 ? 0 : real(type);
}
