// What our code and the C++ run-time library call, and glibc 2.28 does not have. cmake/Shipped.cmake links this into
// each shipped program, which exports none of it. All is weak, because a guest's runtime has its own of some.
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WEAK __attribute__((weak))

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming): glibc's names.

// Zero is always a safe answer.
WEAK char __libc_single_threaded;

// Before 2.33, the headers turned stat and its relatives into these. Every later glibc keeps them.
enum { STAT_VERSION = 1 };
int __xstat(int version, const char* path, void* status);
int __lxstat(int version, const char* path, void* status);
int __fxstat(int version, int file, void* status);
int __fxstatat(int version, int directory, const char* path, void* status, int flags);

WEAK int stat(const char* path, struct stat* status) { return __xstat(STAT_VERSION, path, status); }
WEAK int lstat(const char* path, struct stat* status) { return __lxstat(STAT_VERSION, path, status); }
WEAK int fstat(int file, struct stat* status) { return __fxstat(STAT_VERSION, file, status); }
WEAK int fstat64(int file, struct stat64* status) { return __fxstat(STAT_VERSION, file, status); }
WEAK int fstatat(int directory, const char* path, struct stat* status, int flags) {
  return __fxstatat(STAT_VERSION, directory, path, status, flags);
}

WEAK pid_t gettid(void) { return (pid_t)syscall(SYS_gettid); }
WEAK int tgkill(pid_t process, pid_t thread, int signal) { return (int)syscall(SYS_tgkill, process, thread, signal); }
WEAK int getcpu(unsigned* processor, unsigned* node) { return (int)syscall(SYS_getcpu, processor, node, NULL); }
WEAK ssize_t getdents64(int file, void* to, size_t size) { return syscall(SYS_getdents64, file, to, size); }
WEAK int close_range(unsigned first, unsigned last, int flags) {
  return (int)syscall(SYS_close_range, first, last, flags);
}

WEAK uint32_t arc4random(void) {
  uint32_t value = 0;
  if (TEMP_FAILURE_RETRY(getrandom(&value, sizeof value, 0)) != sizeof value) {
    abort();  // As glibc's does.
  }
  return value;
}

WEAK const char* sigabbrev_np(int signal) {
#define NAME(name) [SIG##name] = #name
  static const char* const names[NSIG] = {
      NAME(HUP),  NAME(INT),    NAME(QUIT), NAME(ILL),   NAME(TRAP), NAME(ABRT), NAME(BUS),  NAME(FPE),
      NAME(KILL), NAME(USR1),   NAME(SEGV), NAME(USR2),  NAME(PIPE), NAME(ALRM), NAME(TERM), NAME(STKFLT),
      NAME(CHLD), NAME(CONT),   NAME(STOP), NAME(TSTP),  NAME(TTIN), NAME(TTOU), NAME(URG),  NAME(XCPU),
      NAME(XFSZ), NAME(VTALRM), NAME(PROF), NAME(WINCH), NAME(POLL), NAME(PWR),  NAME(SYS)};
  return signal > 0 && signal < NSIG ? names[signal] : NULL;
}

// The last two are worse than glibc's own, so they give way where the machine has those.
static __typeof__(pthread_cond_clockwait)* real_clockwait;
static __typeof__(_dl_find_object)* real_find_object;

// Not at the first use, which may be in a signal handler.
__attribute__((constructor)) static void find_real_functions(void) {
  real_clockwait = (__typeof__(real_clockwait))dlsym(RTLD_NEXT, "pthread_cond_clockwait");
  real_find_object = (__typeof__(real_find_object))dlsym(RTLD_NEXT, "_dl_find_object");
  dlerror();  // A miss is not for the next caller to find.
}

// Without glibc's, setting the wall clock back makes a wait that has begun longer.
WEAK int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                                const struct timespec* end) {
  if (real_clockwait != NULL) {
    return real_clockwait(condition, mutex, clock, end);
  }
  enum { SECOND = 1000000000 };
  struct timespec now;
  struct timespec wall;
  if (clock_gettime(clock, &now) != 0 || clock_gettime(CLOCK_REALTIME, &wall) != 0) {
    return errno;
  }
  const long nanoseconds = wall.tv_nsec + end->tv_nsec - now.tv_nsec + SECOND;
  wall.tv_sec += end->tv_sec - now.tv_sec - 1 + nanoseconds / SECOND;
  wall.tv_nsec = nanoseconds % SECOND;
  return pthread_cond_timedwait(condition, mutex, &wall);
}

struct search {
  uintptr_t address;
  struct dl_find_object* found;
};

static int examine_object(struct dl_phdr_info* object, size_t size, void* raw_search) {
  (void)size;
  const struct search* search = raw_search;
  uintptr_t begin = UINTPTR_MAX;
  uintptr_t end = 0;
  uintptr_t frames = 0;
  uintptr_t dynamic = 0;
  for (const ElfW(Phdr)* part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; ++part) {
    const uintptr_t address = object->dlpi_addr + part->p_vaddr;
    if (part->p_type == PT_LOAD) {  // These are in order.
      begin = end == 0 ? address : begin;
      end = address + part->p_memsz;
    }
    frames = part->p_type == PT_GNU_EH_FRAME ? address : frames;
    dynamic = part->p_type == PT_DYNAMIC ? address : dynamic;
  }
  if (search->address < begin || search->address >= end) {
    return 0;
  }
  struct link_map* map = _r_debug.r_map;
  while (map != NULL && (uintptr_t)map->l_ld != dynamic) {
    map = map->l_next;
  }
  *search->found = (struct dl_find_object){
      .dlfo_map_start = (void*)begin, .dlfo_map_end = (void*)end, .dlfo_link_map = map, .dlfo_eh_frame = (void*)frames};
  return map != NULL;
}

// Without glibc's, this takes the loader's lock, as unwinding always did before 2.35.
WEAK int _dl_find_object(void* address, struct dl_find_object* found) {
  if (real_find_object != NULL) {
    return real_find_object(address, found);
  }
  return dl_iterate_phdr(examine_object, &(struct search){(uintptr_t)address, found}) != 0 ? 0 : -1;
}

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
