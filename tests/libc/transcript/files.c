// POSIX calls on files and directories.
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>
#include <utime.h>

#include "transcript.h"

static void descriptors(void) {
  const int file = open("file", O_RDWR | O_CREAT | O_EXCL, 0640);
  SHOW_ERROR(open("file", O_RDWR | O_CREAT | O_EXCL, 0640));
  SHOW(writev(file, (struct iovec[]){{"ab", 2}, {"cde", 3}}, 2));
  SHOW(lseek(file, -4, SEEK_END));
  char text[8] = "";
  const int copy = dup(file);
  SHOW(read(copy, text, sizeof text - 1));
  SHOW_TEXT(text);
  SHOW(ftruncate(file, 3) + fsync(file) + flock(file, LOCK_EX) + fchmod(file, 0604));
  SHOW(fcntl(file, F_GETFL) & O_ACCMODE);
  SHOW(fcntl(file, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 1}));
  SHOW(lockf(file, F_TLOCK, 1) + lockf(file, F_TEST, 1) + lockf(file, F_ULOCK, 1));
  SHOW_ERROR(isatty(file));
  SHOW(utime("file", &(struct utimbuf){1000, 5000000000}));
  struct stat status;
  SHOW(fstat(file, &status));
  printf("%o %ld %ld %ld\n", status.st_mode, (long)status.st_size, (long)status.st_nlink, (long)status.st_atime);
  SHOW(close(file) + close(copy));
  SHOW_ERROR(close(file));

  int ends[2];
  SHOW(pipe(ends));
  for (int round = 0; round < 2; ++round) {
    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(ends[0], &readable);
    SHOW(select(ends[0] + 1, &readable, NULL, NULL, &(struct timeval){0, 1000}));
    SHOW(FD_ISSET(ends[0], &readable) != 0);
    SHOW(write(ends[1], "x", 1));
  }
}

static void show_real_path(const char* path) {
  char* here = getcwd(NULL, 0);
  char* real = realpath(path, NULL);
  printf("%s: %s %d\n", path, real != NULL ? real + strlen(here) : "NULL", real != NULL ? 0 : errno);
  free(real);
  free(here);
}

void files(void) {
  descriptors();
  SHOW(mkdir("a", 0700) + mkdir("a/b", 0700) + symlink("a/b", "link") + symlink("loop", "loop") +
       link("file", "a/hard"));
  struct stat status;
  SHOW(lstat("link", &status) == 0 && S_ISLNK(status.st_mode));
  SHOW(stat("link", &status) == 0 && S_ISDIR(status.st_mode));
  static const char* const paths[] = {"link/../hard", "./a//b/.", "loop", "a/missing", ""};
  for (size_t i = 0; i < COUNT(paths); ++i) {
    show_real_path(paths[i]);
  }
  SHOW_ERROR(rmdir("a"));
  SHOW_ERROR(access("missing", R_OK));

  SHOW(chdir("link"));
  for (int i = 0; i < 400; ++i) {
    char name[] = "a-name-that-fills-the-buffer-XXXXXX";
    close(mkstemp(name));
  }
  DIR* directory = opendir(".");
  int count = 0;
  for (struct dirent* entry; (entry = readdir(directory)) != NULL; ++count) {
  }
  SHOW(count);
  rewinddir(directory);
  SHOW(readdir(directory) != NULL);
  SHOW(closedir(directory));

  struct dirent** entries = NULL;
  count = scandir("../..", &entries, NULL, alphasort);
  for (int i = 0; i < count; ++i) {
    SHOW_TEXT(entries[i]->d_name);
    free(entries[i]);
  }
  free(entries);
  SHOW(remove(mkdtemp((char[]){"directoryXXXXXX"})));
}
