#include "sandbox-classes/process-guest/direct_calls.h"

#include <errno.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libcheri-jni/abi/process_descriptors.h"
#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/process-guest/descriptors.h"

long call_without_trap(long number, int file, long second, long third, long fourth, long fifth, long sixth) {
  if (file >= CHERI_JNI_FIRST_LIBRARY_NUMBER) {
    const int before = errno;
    const long result = syscall(number, (long)DIRECT_CALL_MARK << 32 | file, second, third, fourth, fifth, sixth);
    if (result != -1 || errno != EBADF) {
      return result;
    }
    errno = before;
  }
  return syscall(number, (long)file, second, third, fourth, fifth, sixth);
}

long call_as_cancellation_point(long number, int file, long second, long third, long fourth, long fifth, long sixth) {
  int previous = 0;
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &previous);  // NOLINT(cert-pos47-c): as the C library does.
  const long result = call_without_trap(number, file, second, third, fourth, fifth, sixth);
  pthread_setcanceltype(previous, NULL);
  return result;
}

EXPORTED ssize_t read(int file, void* to, size_t size) {
  return call_as_cancellation_point(SYS_read, file, (long)to, (long)size, 0, 0, 0);
}
EXPORTED ssize_t write(int file, const void* from, size_t size) {
  return call_as_cancellation_point(SYS_write, file, (long)from, (long)size, 0, 0, 0);
}
EXPORTED ssize_t pread(int file, void* to, size_t size, off_t at) {
  return call_as_cancellation_point(SYS_pread64, file, (long)to, (long)size, at, 0, 0);
}
EXPORTED ssize_t pwrite(int file, const void* from, size_t size, off_t at) {
  return call_as_cancellation_point(SYS_pwrite64, file, (long)from, (long)size, at, 0, 0);
}
EXPORTED ssize_t recv(int file, void* to, size_t size, int flags) {
  return call_as_cancellation_point(SYS_recvfrom, file, (long)to, (long)size, flags, 0, 0);
}
EXPORTED ssize_t send(int file, const void* from, size_t size, int flags) {
  return call_as_cancellation_point(SYS_sendto, file, (long)from, (long)size, flags, 0, 0);
}
EXPORTED int eventfd_read(int file, eventfd_t* value) {
  return read(file, value, sizeof *value) == sizeof *value ? 0 : -1;
}
EXPORTED int eventfd_write(int file, eventfd_t value) {
  return write(file, &value, sizeof value) == sizeof value ? 0 : -1;
}
EXPORTED off_t lseek(int file, off_t offset, int whence) {
  return call_without_trap(SYS_lseek, file, offset, whence, 0, 0, 0);
}

// The C library's asks with an empty path, which would take the supervisor.
EXPORTED int fstat(int file, struct stat* status) {
  return (int)call_without_trap(SYS_fstat, file, (long)status, 0, 0, 0, 0);
}
EXPORTED int fstat64(int file, struct stat64* status) { return fstat(file, (struct stat*)status); }

EXPORTED int close(int file) {
  const long result = close_descriptor(file);
  if (result < 0) {
    errno = (int)-result;
  }
  return result < 0 ? -1 : 0;
}

EXPORTED __typeof__(pread64) pread64 __attribute__((alias("pread")));
EXPORTED __typeof__(pwrite64) pwrite64 __attribute__((alias("pwrite")));
EXPORTED __typeof__(lseek64) lseek64 __attribute__((alias("lseek")));
