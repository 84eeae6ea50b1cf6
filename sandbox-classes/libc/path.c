// System calls on paths.
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>
#include <utime.h>

#include "sandbox-classes/libc/host.h"

enum { MOST_LINKS = 40 };

int openat(int directory, const char* path, int flags, ...) {
  va_list list;
  va_start(list, flags);
  const mode_t mode = optional_argument(list);
  va_end(list);
  return (int)SYSTEM_CALL(SYS_openat, directory, path, flags, mode);
}

int open(const char* path, int flags, ...) {
  va_list list;
  va_start(list, flags);
  const mode_t mode = optional_argument(list);
  va_end(list);
  return (int)SYSTEM_CALL(SYS_openat, AT_FDCWD, path, flags, mode);
}

int fstatat(int directory, const char* path, struct stat* status, int flags) {
  return (int)SYSTEM_CALL(SYS_newfstatat, directory, path, status, flags);
}

int faccessat(int directory, const char* path, int mode, int flags) {
  return (int)SYSTEM_CALL(flags == 0 ? SYS_faccessat : SYS_faccessat2, directory, path, mode, flags);
}

int mkdirat(int directory, const char* path, mode_t mode) {
  return (int)SYSTEM_CALL(SYS_mkdirat, directory, path, mode);
}

int unlinkat(int directory, const char* path, int flags) {
  return (int)SYSTEM_CALL(SYS_unlinkat, directory, path, flags);
}

int renameat(int old_directory, const char* old_path, int new_directory, const char* new_path) {
  return (int)SYSTEM_CALL(SYS_renameat, old_directory, old_path, new_directory, new_path);
}

int linkat(int old_directory, const char* old_path, int new_directory, const char* new_path, int flags) {
  return (int)SYSTEM_CALL(SYS_linkat, old_directory, old_path, new_directory, new_path, flags);
}

int symlinkat(const char* target, int directory, const char* path) {
  return (int)SYSTEM_CALL(SYS_symlinkat, target, directory, path);
}

ssize_t readlinkat(int directory, const char* path, char* buffer, size_t size) {
  return SYSTEM_CALL(SYS_readlinkat, directory, path, buffer, size);
}

int fchmodat(int directory, const char* path, mode_t mode, int flags) {
  if (flags != 0) {
    unsupported("give flags to fchmodat");
    return fail(ENOTSUP);
  }
  return (int)SYSTEM_CALL(SYS_fchmodat, directory, path, mode);
}

int fchownat(int directory, const char* path, uid_t user, gid_t group, int flags) {
  return (int)SYSTEM_CALL(SYS_fchownat, directory, path, user, group, flags);
}

int utimensat(int directory, const char* path, const struct timespec times[2], int flags) {
  return (int)SYSTEM_CALL(SYS_utimensat, directory, path, times, flags);
}

int creat(const char* path, mode_t mode) { return openat(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, mode); }
int stat(const char* path, struct stat* status) { return fstatat(AT_FDCWD, path, status, 0); }
int lstat(const char* path, struct stat* status) { return fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW); }
int access(const char* path, int mode) { return faccessat(AT_FDCWD, path, mode, 0); }
int mkdir(const char* path, mode_t mode) { return mkdirat(AT_FDCWD, path, mode); }
int unlink(const char* path) { return unlinkat(AT_FDCWD, path, 0); }
int rmdir(const char* path) { return unlinkat(AT_FDCWD, path, AT_REMOVEDIR); }
int remove(const char* path) { return unlink(path) == 0 ? 0 : (errno == EISDIR ? rmdir(path) : -1); }
int rename(const char* old_path, const char* new_path) { return renameat(AT_FDCWD, old_path, AT_FDCWD, new_path); }
int link(const char* old_path, const char* new_path) { return linkat(AT_FDCWD, old_path, AT_FDCWD, new_path, 0); }
int symlink(const char* target, const char* path) { return symlinkat(target, AT_FDCWD, path); }
ssize_t readlink(const char* path, char* buffer, size_t size) { return readlinkat(AT_FDCWD, path, buffer, size); }
int chmod(const char* path, mode_t mode) { return fchmodat(AT_FDCWD, path, mode, 0); }
int chown(const char* path, uid_t user, gid_t group) { return fchownat(AT_FDCWD, path, user, group, 0); }
int lchown(const char* path, uid_t user, gid_t group) {
  return fchownat(AT_FDCWD, path, user, group, AT_SYMLINK_NOFOLLOW);
}
int chdir(const char* path) { return (int)SYSTEM_CALL(SYS_chdir, path); }
int truncate(const char* path, off_t length) { return (int)SYSTEM_CALL(SYS_truncate, path, length); }

int utimes(const char* path, const struct timeval times[2]) {
  if (times == NULL) {
    return utimensat(AT_FDCWD, path, NULL, 0);
  }
  const struct timespec exact[] = {{times[0].tv_sec, times[0].tv_usec * 1000},
                                   {times[1].tv_sec, times[1].tv_usec * 1000}};
  return utimensat(AT_FDCWD, path, exact, 0);
}

int utime(const char* path, const struct utimbuf* times) {
  return utimes(path, times == NULL ? NULL : (struct timeval[]){{times->actime, 0}, {times->modtime, 0}});
}

char* getcwd(char* buffer, size_t size) {
  if (buffer != NULL) {
    return SYSTEM_CALL(SYS_getcwd, buffer, size) < 0 ? NULL : buffer;
  }
  char path[PATH_MAX];
  return SYSTEM_CALL(SYS_getcwd, path, sizeof path) < 0 ? NULL : strdup(path);
}

// Replaces the `consumed` bytes at the front of `rest` by the link's target.
static int splice_link(char* rest, size_t consumed, const char* target, size_t target_length) {
  const size_t kept = strlen(rest + consumed) + 1;
  if (target_length + kept > PATH_MAX) {
    return fail(ENAMETOOLONG);
  }
  memmove(rest + target_length, rest + consumed, kept);
  memcpy(rest, target, target_length);
  return 0;
}

// `done` is resolved, and has no final slash; the root is the empty string.
static int resolve(char* done, char* rest) {
  int links = 0;
  for (size_t at = strspn(rest, "/"); rest[at] != '\0'; at += strspn(rest + at, "/")) {
    const char* name = rest + at;
    const size_t length = strcspn(name, "/");
    const size_t parent = strlen(done);
    at += length;
    if (length <= 2 && strncmp(name, "..", length) == 0) {
      if (length == 2 && parent != 0) {
        *strrchr(done, '/') = '\0';
      }
      continue;
    }
    if (parent + length + 2 > PATH_MAX) {
      return fail(ENAMETOOLONG);
    }
    done[parent] = '/';
    *(char*)mempcpy(done + parent + 1, name, length) = '\0';
    char target[PATH_MAX];
    const ssize_t target_length = readlink(done, target, sizeof target);
    if (target_length < 0) {
      if (errno != EINVAL) {
        return -1;
      }
      continue;
    }
    if (++links > MOST_LINKS) {
      return fail(ELOOP);
    }
    done[target[0] == '/' ? 0 : parent] = '\0';
    if (splice_link(rest, at, target, target_length) != 0) {
      return -1;
    }
    at = 0;
  }
  return 0;
}

char* realpath(const char* path, char* result) {
  char done[PATH_MAX] = "";
  char rest[PATH_MAX];
  if (*path == '\0' || strlcpy(rest, path, sizeof rest) >= sizeof rest) {
    errno = *path == '\0' ? ENOENT : ENAMETOOLONG;
    return NULL;
  }
  if (*path != '/' && getcwd(done, sizeof done) == NULL) {
    return NULL;
  }
  if (strcmp(done, "/") == 0) {
    done[0] = '\0';
  }
  if (resolve(done, rest) != 0) {
    return NULL;
  }
  const char* resolved = done[0] == '\0' ? "/" : done;
  if (result == NULL) {
    return strdup(resolved);
  }
  return memcpy(result, resolved, strlen(resolved) + 1);
}
