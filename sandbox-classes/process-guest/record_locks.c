// Keeps a library from waiting for Java's locks: abi/record_locks.h says why. These take the place of the C library's
// functions, as a trap would slow every lock.
#include "libcheri-jni/abi/record_locks.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libcheri-jni/abi/process_descriptors.h"
#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/process-guest/direct_calls.h"

static int real_fcntl(int file, int command, void* argument) {
  return (int)(command == F_SETLKW || command == F_OFD_SETLKW ? call_as_cancellation_point : call_without_trap)(
      SYS_fcntl, file, command, (long)argument, 0, 0, 0);
}

// `held` is what F_GETLK gave for `wanted`. Positive if that is Java's lock, and negative if it is but is too small.
static long check_owner(int file, const struct flock* held, struct flock wanted) {
  if (held->l_type == F_UNLCK) {
    return 0;
  }
  if (wanted.l_whence == SEEK_CUR) {
    wanted.l_start += lseek(file, 0, SEEK_CUR);
    wanted.l_whence = SEEK_SET;
  }
  return RAW_SYSCALL(SYS_ioctl, -1, CHERI_JNI_CHECK_LOCK_OWNER, held->l_pid, cheri_jni_lock_covers(held, &wanted));
}

static int test_record(int file, struct flock* lock) {
  struct flock wanted;
  if (try_copy(&wanted, lock, sizeof wanted) != sizeof wanted) {
    errno = EFAULT;
    return -1;
  }
  if (real_fcntl(file, F_GETLK, lock) != 0) {
    return -1;
  }
  const long is_javas = check_owner(file, lock, wanted);
  if (is_javas < 0) {
    errno = EAGAIN;
    return -1;
  }
  if (is_javas > 0) {
    *lock = wanted;
    lock->l_type = F_UNLCK;
  }
  return 0;
}

static int lock_record(int file, int command, struct flock* lock) {
  const int result = real_fcntl(file, F_SETLK, lock);
  if (result == 0 || errno != EAGAIN) {
    return result;
  }
  struct flock held = *lock;
  const long is_javas = real_fcntl(file, F_GETLK, &held) == 0 ? check_owner(file, &held, *lock) : 0;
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
  if (command == F_GETLK) {
    return test_record(file, argument);
  }
  return command == F_SETLK || command == F_SETLKW ? lock_record(file, command, argument)
                                                   : real_fcntl(file, command, argument);
}

EXPORTED int lockf(int file, int operation, off_t length) {
  struct flock lock = {F_WRLCK, SEEK_CUR, 0, length, 0};
  if (operation == F_LOCK || operation == F_TLOCK) {
    return lock_record(file, operation == F_LOCK ? F_SETLKW : F_SETLK, &lock);
  }
  if (operation == F_TEST) {
    lock.l_type = F_RDLCK;  // As in the C library.
    const int result = test_record(file, &lock);
    if (result != 0 || lock.l_type == F_UNLCK) {
      return result;
    }
    errno = EACCES;
    return -1;
  }
  return ((__typeof__(lockf)*)dlsym(RTLD_NEXT, "lockf"))(file, operation, length);
}

EXPORTED __typeof__(fcntl64) fcntl64 __attribute__((alias("fcntl")));
EXPORTED __typeof__(lockf64) lockf64 __attribute__((alias("lockf")));
