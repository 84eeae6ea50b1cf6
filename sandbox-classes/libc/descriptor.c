// System calls on descriptors.
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdbool.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "sandbox-classes/libc/host.h"

ssize_t read(int file, void* buffer, size_t size) { return SYSTEM_CALL(SYS_read, file, buffer, size); }
ssize_t write(int file, const void* buffer, size_t size) { return SYSTEM_CALL(SYS_write, file, buffer, size); }
ssize_t readv(int file, const struct iovec* parts, int count) { return SYSTEM_CALL(SYS_readv, file, parts, count); }
ssize_t writev(int file, const struct iovec* parts, int count) { return SYSTEM_CALL(SYS_writev, file, parts, count); }

ssize_t pread(int file, void* buffer, size_t size, off_t offset) {
  return SYSTEM_CALL(SYS_pread64, file, buffer, size, offset);
}

ssize_t pwrite(int file, const void* buffer, size_t size, off_t offset) {
  return SYSTEM_CALL(SYS_pwrite64, file, buffer, size, offset);
}

off_t lseek(int file, off_t offset, int whence) { return SYSTEM_CALL(SYS_lseek, file, offset, whence); }
int close(int file) { return (int)SYSTEM_CALL(SYS_close, file); }
int dup(int file) { return (int)SYSTEM_CALL(SYS_dup, file); }
int dup2(int file, int copy) { return (int)SYSTEM_CALL(SYS_dup2, file, copy); }
int dup3(int file, int copy, int flags) { return (int)SYSTEM_CALL(SYS_dup3, file, copy, flags); }
int pipe(int ends[2]) { return (int)SYSTEM_CALL(SYS_pipe2, ends, 0); }
int pipe2(int ends[2], int flags) { return (int)SYSTEM_CALL(SYS_pipe2, ends, flags); }
int fsync(int file) { return (int)SYSTEM_CALL(SYS_fsync, file); }
int fdatasync(int file) { return (int)SYSTEM_CALL(SYS_fdatasync, file); }
int ftruncate(int file, off_t length) { return (int)SYSTEM_CALL(SYS_ftruncate, file, length); }
int flock(int file, int operation) { return (int)SYSTEM_CALL(SYS_flock, file, operation); }
int fstat(int file, struct stat* status) { return (int)SYSTEM_CALL(SYS_fstat, file, status); }
int fchdir(int file) { return (int)SYSTEM_CALL(SYS_fchdir, file); }
int fchmod(int file, mode_t mode) { return (int)SYSTEM_CALL(SYS_fchmod, file, mode); }
int fchown(int file, uid_t user, gid_t group) { return (int)SYSTEM_CALL(SYS_fchown, file, user, group); }
int futimens(int file, const struct timespec times[2]) { return (int)SYSTEM_CALL(SYS_utimensat, file, 0, times, 0); }
int poll(struct pollfd* files, nfds_t count, int timeout) { return (int)SYSTEM_CALL(SYS_poll, files, count, timeout); }

static long microseconds_now(void) {
  struct timespec now = {0};
  RAW_SYSTEM_CALL(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

// The broker has only poll.
int select(int count, fd_set* readable, fd_set* writable, fd_set* exceptional, struct timeval* timeout) {
  if (count < 0 || count > FD_SETSIZE) {
    return fail(EINVAL);
  }
  fd_set* const sets[] = {readable, writable, exceptional};
  static const short asked[] = {POLLIN, POLLOUT, POLLPRI};
  static const short ready[] = {POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI};
  struct pollfd files[count + 1];
  for (int file = 0; file < count; ++file) {
    files[file] = (struct pollfd){.fd = -1};
    for (int set = 0; set < 3; ++set) {
      if (sets[set] != NULL && FD_ISSET(file, sets[set])) {
        files[file] = (struct pollfd){.fd = file, .events = (short)(files[file].events | asked[set])};
      }
    }
  }
  const bool forever = timeout == NULL || timeout->tv_sec >= INT_MAX / 1000 - 1;
  const long start = forever ? 0 : microseconds_now();
  if (poll(files, count, forever ? -1 : (int)(timeout->tv_sec * 1000 + (timeout->tv_usec + 999) / 1000)) < 0) {
    return -1;
  }
  if (!forever) {  // Linux leaves the time that remains.
    const long left = timeout->tv_sec * 1000000 + timeout->tv_usec - (microseconds_now() - start);
    *timeout = left > 0 ? (struct timeval){left / 1000000, left % 1000000} : (struct timeval){0, 0};
  }
  int total = 0;
  for (int file = 0; file < count; ++file) {
    if (files[file].revents & POLLNVAL) {
      return fail(EBADF);
    }
    for (int set = 0; set < 3; ++set) {
      if ((files[file].events & asked[set]) && (files[file].revents & ready[set])) {
        ++total;
      } else if (sets[set] != NULL) {
        FD_CLR(file, sets[set]);
      }
    }
  }
  return total;
}

int posix_fallocate(int file, off_t offset, off_t length) {
  return (int)-RAW_SYSTEM_CALL(SYS_fallocate, file, 0, offset, length);
}

int posix_fadvise(int file, off_t offset, off_t length, int advice) {
  return (int)-RAW_SYSTEM_CALL(SYS_fadvise64, file, offset, length, advice);
}

int lockf(int file, int command, off_t length) {
  struct flock lock = {.l_type = command == F_ULOCK ? F_UNLCK : F_WRLCK, .l_whence = SEEK_CUR, .l_len = length};
  if (fcntl(file, command == F_TEST ? F_GETLK : (command == F_LOCK ? F_SETLKW : F_SETLK), &lock) != 0) {
    return -1;
  }
  return command == F_TEST && lock.l_type != F_UNLCK ? fail(EACCES) : 0;
}

// The broker shows a standard stream as a device with no number. Linux's terminals have the major numbers below.
int isatty(int file) {
  struct stat status;
  if (SYSTEM_CALL(SYS_fstat, file, &status) != 0) {
    return 0;
  }
  const unsigned major = status.st_rdev >> 8 & 0xFFF;
  const bool is_terminal = status.st_rdev == 0 ? HOST_CALL(CHERI_JNI_FACT, CHERI_JNI_IS_TERMINAL, file) != 0
                                               : major == 4 || major == 5 || (major >= 136 && major <= 143) ||
                                                     major == 166 || major == 188 || major == 204;
  if (!S_ISCHR(status.st_mode) || !is_terminal) {
    errno = ENOTTY;
    return 0;
  }
  return 1;
}

int fcntl(int file, int command, ...) {
  va_list list;
  va_start(list, command);
  const word argument = optional_argument(list);
  va_end(list);
  return (int)SYSTEM_CALL(SYS_fcntl, file, command, argument);
}

int ioctl(int file, unsigned long request, ...) {
  va_list list;
  va_start(list, request);
  const word argument = optional_argument(list);
  va_end(list);
  return (int)SYSTEM_CALL(SYS_ioctl, file, request, argument);
}
