// Listing directories.
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sandbox-classes/libc/host.h"

struct __directory {
  int file;
  size_t next;
  size_t end;
  struct dirent entry;  // A whole one, as programs copy it by assignment and the kernel's records are shorter.
  _Alignas(struct dirent) char records[8192];
};

DIR* fdopendir(int file) {
  DIR* directory = calloc(1, sizeof *directory);
  if (directory != NULL) {
    directory->file = file;
  }
  return directory;
}

DIR* opendir(const char* path) {
  const int file = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (file < 0) {
    return NULL;
  }
  DIR* directory = fdopendir(file);
  if (directory == NULL) {
    close(file);
  }
  return directory;
}

int closedir(DIR* directory) {
  const int file = directory->file;
  free(directory);
  return close(file);
}

struct dirent* readdir(DIR* directory) {
  if (directory->next == directory->end) {
    const long size = SYSTEM_CALL(SYS_getdents64, directory->file, directory->records, sizeof directory->records);
    if (size <= 0) {
      return NULL;
    }
    directory->next = 0;
    directory->end = size;
  }
  const struct dirent* record = (const struct dirent*)(directory->records + directory->next);
  directory->next += record->d_reclen;
  return memcpy(&directory->entry, record, offsetof(struct dirent, d_name) + strlen(record->d_name) + 1);
}

int readdir_r(DIR* directory, struct dirent* entry, struct dirent** result) {
  errno = 0;
  const struct dirent* next = readdir(directory);
  *result = next != NULL ? memcpy(entry, next, offsetof(struct dirent, d_name) + strlen(next->d_name) + 1) : NULL;
  return errno;
}

int dirfd(DIR* directory) { return directory->file; }
long telldir(DIR* directory) { return directory->entry.d_off; }
void rewinddir(DIR* directory) { seekdir(directory, 0); }

void seekdir(DIR* directory, long position) {
  directory->entry.d_off = lseek(directory->file, position, SEEK_SET);
  directory->next = directory->end = 0;
}

int alphasort(const struct dirent** left, const struct dirent** right) {
  return strcmp((*left)->d_name, (*right)->d_name);
}

int scandir(const char* path, struct dirent*** result, int (*wanted)(const struct dirent*),
            int (*compare)(const struct dirent**, const struct dirent**)) {
  DIR* directory = opendir(path);
  if (directory == NULL) {
    return -1;
  }
  struct dirent** entries = NULL;
  int count = 0;
  const struct dirent* entry = NULL;
  while (errno = 0, (entry = readdir(directory)) != NULL) {
    if (wanted != NULL && !wanted(entry)) {
      continue;
    }
    // Doubles whenever the count is one less than a power of two.
    struct dirent** grown = (count & (count + 1)) == 0 ? reallocarray(entries, 2 * count + 1, sizeof(void*)) : entries;
    entries = grown != NULL ? grown : entries;
    struct dirent* copy = grown != NULL ? malloc(sizeof *entry) : NULL;
    if (copy == NULL) {
      break;
    }
    *copy = *entry;
    entries[count++] = copy;
  }
  const int error = errno;
  closedir(directory);
  if (error != 0) {
    while (count > 0) {
      free(entries[--count]);
    }
    free(entries);
    return fail(error);
  }
  if (compare != NULL && count > 0) {
    qsort(entries, count, sizeof(void*), (int (*)(const void*, const void*))compare);
  }
  *result = entries;
  return count;
}
