#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libcheri-jni/confinement/enter.h"

// Whatever mode the sandbox gave it.
static DIR* open_directory(int parent, const char* name) {
  fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
  const int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  return directory < 0 ? NULL : fdopendir(directory);
}

static const char* next_name(DIR* directory) {
  for (const struct dirent* entry = readdir(directory); entry != NULL; entry = readdir(directory)) {
    if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
      return entry->d_name;
    }
  }
  return NULL;
}

static bool remove_entry(int parent, const char* name) {
  return unlinkat(parent, name, 0) == 0 || unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

// Empties a child of `root`, moving its full directories up into `root`. Says whether anything changed.
static bool flatten(int root, const char* child_name) {
  DIR* child = open_directory(root, child_name);
  if (child == NULL) {
    return false;
  }
  bool changed = false;
  for (const char* name = next_name(child); name != NULL; name = next_name(child)) {
    struct stat status;
    char moved[32];
    if (remove_entry(dirfd(child), name)) {
      changed = true;
    } else if (fstatat(dirfd(child), name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
               snprintf(moved, sizeof moved, ".moved-%lu", status.st_ino) > 0) {
      fchmodat(dirfd(child), name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
      changed |= renameat(dirfd(child), name, root, moved) == 0;
    }
  }
  closedir(child);
  return changed;
}

// The sandbox chose the tree's depth, so this uses no recursion and no long path.
void cheri_jni_remove_tree(const char* path) {
  if (remove_entry(AT_FDCWD, path)) {
    return;
  }
  DIR* root = open_directory(AT_FDCWD, path);
  if (root == NULL) {
    return;
  }
  for (bool changed = true; changed; rewinddir(root)) {
    changed = false;
    for (const char* name = next_name(root); name != NULL; name = next_name(root)) {
      changed |= remove_entry(dirfd(root), name) || flatten(dirfd(root), name);
    }
  }
  closedir(root);
  rmdir(path);
}
