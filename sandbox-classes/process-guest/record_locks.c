// Keeps a library from waiting for Java's locks: abi/record_locks.h says why. These take the place of the C library's
// functions, as a trap would slow every lock.
#include "libcheri-jni/abi/record_locks.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libcheri-jni/abi/process_descriptors.h"
#include "sandbox-classes/process-guest/runtime.h"

static __typeof__(fcntl)* real_fcntl;

__attribute__((constructor)) static void find_real_fcntl(void) {
  real_fcntl = (__typeof__(fcntl)*)dlsym(RTLD_NEXT, "fcntl");
}

static int lock_record(int file, int command, struct flock* lock) {
  const int result = real_fcntl(file, F_SETLK, lock);
  if (result == 0 || errno != EAGAIN) {
    return result;
  }
  struct flock wanted = *lock;
  if (wanted.l_whence == SEEK_CUR) {
    wanted.l_start += lseek(file, 0, SEEK_CUR);
    wanted.l_whence = SEEK_SET;
  }
  struct flock held = wanted;
  const long is_javas =
      real_fcntl(file, F_GETLK, &held) == 0 && held.l_type != F_UNLCK
          ? RAW_SYSCALL(SYS_ioctl, -1, CHERI_JNI_CHECK_LOCK_OWNER, held.l_pid, cheri_jni_lock_covers(&held, &wanted))
          : 0;
  if (is_javas > 0) {
    return 0;
  }
  errno = EAGAIN;
  return is_javas == 0 && command == F_SETLKW ? real_fcntl(file, F_SETLKW, lock) : -1;
}

EXPORTED int fcntl(int file, int command, ...) {
  va_list list;
  va_start(list, command);
  void* argument = va_arg(list, void*);
  va_end(list);
  return command == F_SETLK || command == F_SETLKW ? lock_record(file, command, argument)
                                                   : real_fcntl(file, command, argument);
}

EXPORTED int lockf(int file, int operation, off_t length) {
  struct flock lock = {F_WRLCK, SEEK_CUR, 0, length, 0};
  if (operation == F_LOCK || operation == F_TLOCK) {
    return lock_record(file, operation == F_LOCK ? F_SETLKW : F_SETLK, &lock);
  }
  return ((__typeof__(lockf)*)dlsym(RTLD_NEXT, "lockf"))(file, operation, length);
}

EXPORTED __typeof__(fcntl64) fcntl64 __attribute__((alias("fcntl")));
EXPORTED __typeof__(lockf64) lockf64 __attribute__((alias("lockf")));
