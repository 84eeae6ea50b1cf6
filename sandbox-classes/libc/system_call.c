// The way to the broker, and the system calls that concern no file.
#include <sched.h>
#include <stdarg.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "sandbox-classes/libc/host.h"

enum { PAGE_BYTES = 4096, MOST_ENTROPY = 256 };

// Not inlined, so that callers need no slot for `words` on paths that make no system call.
__attribute__((noinline)) long __cheri_jni_system_call(long number, word a, word b, word c, word d, word e, word f) {
  const word words[] = {a, b, c, d, e, f};
  return (long)HOST_CALL(CHERI_JNI_SYSTEM_CALL, number, words);
}

long syscall(long number, ...) {
  word words[6];
  va_list list;
  va_start(list, number);
  for (size_t i = 0; i < 6; ++i) {
    words[i] = optional_argument(list);
  }
  va_end(list);
  return with_errno((long)HOST_CALL(CHERI_JNI_SYSTEM_CALL, number, words));
}

static int call_without_arguments(long number) {
  static const word none[6];
  return (int)with_errno((long)HOST_CALL(CHERI_JNI_SYSTEM_CALL, number, none));
}

pid_t getpid(void) { return call_without_arguments(SYS_getpid); }
pid_t getppid(void) { return call_without_arguments(SYS_getppid); }
uid_t getuid(void) { return call_without_arguments(SYS_getuid); }
uid_t geteuid(void) { return call_without_arguments(SYS_geteuid); }
gid_t getgid(void) { return call_without_arguments(SYS_getgid); }
gid_t getegid(void) { return call_without_arguments(SYS_getegid); }
int sched_yield(void) { return call_without_arguments(SYS_sched_yield); }

mode_t umask(mode_t mask) { return SYSTEM_CALL(SYS_umask, mask); }
int uname(struct utsname* name) { return (int)SYSTEM_CALL(SYS_uname, name); }
int getrusage(int who, struct rusage* usage) { return (int)SYSTEM_CALL(SYS_getrusage, who, usage); }
ssize_t getrandom(void* buffer, size_t size, unsigned flags) { return SYSTEM_CALL(SYS_getrandom, buffer, size, flags); }

int getentropy(void* buffer, size_t size) {
  if (size > MOST_ENTROPY) {
    return fail(EIO);
  }
  return getrandom(buffer, size, 0) < 0 ? -1 : 0;
}

int gethostname(char* name, size_t size) {
  struct utsname system;
  if (uname(&system) != 0) {
    return -1;
  }
  return strlcpy(name, system.nodename, size) < size ? 0 : fail(ENAMETOOLONG);
}

int getpagesize(void) { return PAGE_BYTES; }

long sysconf(int name) {
  switch (name) {
    case _SC_PAGESIZE:
      return PAGE_BYTES;
    case _SC_CLK_TCK:
      return 100;
    case _SC_OPEN_MAX:
      return (long)HOST_CALL(CHERI_JNI_FACT, CHERI_JNI_MOST_DESCRIPTORS);
    case _SC_VERSION:
      return _POSIX_VERSION;
    case _SC_IOV_MAX:
    case _SC_GETPW_R_SIZE_MAX:
    case _SC_GETGR_R_SIZE_MAX:
      return 1024;
    case _SC_LINE_MAX:
      return 2048;
    case _SC_HOST_NAME_MAX:
      return 64;
    case _SC_NPROCESSORS_CONF:
      return (long)HOST_CALL(CHERI_JNI_FACT, CHERI_JNI_PROCESSORS);
    case _SC_NPROCESSORS_ONLN:
      return (long)HOST_CALL(CHERI_JNI_FACT, CHERI_JNI_PROCESSORS_ONLINE);
    case _SC_PHYS_PAGES:
      return (long)HOST_CALL(CHERI_JNI_FACT, CHERI_JNI_MEMORY_PAGES);
    case _SC_AVPHYS_PAGES:
      return (long)HOST_CALL(CHERI_JNI_FACT, CHERI_JNI_FREE_MEMORY_PAGES);
    case _SC_LEVEL1_DCACHE_LINESIZE:
      return (long)HOST_CALL(CHERI_JNI_FACT, CHERI_JNI_CACHE_LINE_SIZE);
    default:
      unsupported("ask sysconf for that value");
      return fail(EINVAL);
  }
}
