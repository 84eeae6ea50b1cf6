// What newlib expects of its platform. errno is per thread already, so the first arguments have no use. These make
// their own system calls because ISO C lets a program have functions named read, write and so on.
#include <fcntl.h>
#include <reent.h>
#include <stdlib.h>

#include "sandbox-classes/libc/host.h"

typedef struct _reent* unused;

void* _malloc_r(unused state, size_t size) { return malloc(size); }
void* _calloc_r(unused state, size_t count, size_t size) { return calloc(count, size); }
void* _realloc_r(unused state, void* block, size_t size) { return realloc(block, size); }
void _free_r(unused state, void* block) { free(block); }

int _open_r(unused state, const char* path, int flags, int mode) {
  return (int)SYSTEM_CALL(SYS_openat, AT_FDCWD, path, flags, mode);
}

int _stat_r(unused state, const char* path, struct stat* status) {
  return (int)SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, path, status, 0);
}

int _mkdir_r(unused state, const char* path, int mode) { return (int)SYSTEM_CALL(SYS_mkdirat, AT_FDCWD, path, mode); }
ssize_t _read_r(unused state, int file, void* data, size_t size) { return SYSTEM_CALL(SYS_read, file, data, size); }

ssize_t _write_r(unused state, int file, const void* data, size_t size) {
  return SYSTEM_CALL(SYS_write, file, data, size);
}

off_t _lseek_r(unused state, int file, off_t offset, int whence) {
  return SYSTEM_CALL(SYS_lseek, file, offset, whence);
}
int _fcntl_r(unused state, int file, int command, int value) {
  return (int)SYSTEM_CALL(SYS_fcntl, file, command, value);
}
int _fstat_r(unused state, int file, struct stat* status) { return (int)SYSTEM_CALL(SYS_fstat, file, status); }
int _close_r(unused state, int file) { return (int)SYSTEM_CALL(SYS_close, file); }
int _isatty_r(unused state, int file) { return 0; }

// Tells regcomp and fnmatch that there is no table of collation, so that ranges go by byte value.
int __collate_load_error = 1;
int __collate_range_cmp(int left, int right) { return left - right; }
