#define _GNU_SOURCE
#include "libcheri-jni/binary/environment/remove_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

// The sandbox may have foreseen any name.
static bool move_to_unused_name(int parent, const char* name, int root, unsigned long* counter) {
  char unused[32];
  struct stat status;
  while (snprintf(unused, sizeof unused, ".moved-%lu", (*counter)++) > 0 &&
         fstatat(root, unused, &status, AT_SYMLINK_NOFOLLOW) == 0) {
  }
  fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
  return renameat(parent, name, root, unused) == 0;
}

// Empties a child of `root`, moving its full directories up into `root`. Says whether anything changed.
static bool flatten(int root, const char* child_name, unsigned long* counter) {
  DIR* child = open_directory(root, child_name);
  if (child == NULL) {
    return false;
  }
  bool changed = false;
  for (const char* name = next_name(child); name != NULL; name = next_name(child)) {
    changed |= remove_entry(dirfd(child), name) || move_to_unused_name(dirfd(child), name, root, counter);
  }
  closedir(child);
  return changed;
}

// The sandbox chose the tree's depth, so this uses no recursion and no long path.
void cheri_jni_remove_tree(const char* path) {
  // Once a cleaner has deleted the directory, another user can take its name.
  struct stat status;
  if (lstat(path, &status) != 0 || status.st_uid != geteuid() || remove_entry(AT_FDCWD, path)) {
    return;
  }
  DIR* root = open_directory(AT_FDCWD, path);
  if (root == NULL) {
    return;
  }
  unsigned long counter = 0;
  for (bool changed = true; changed; rewinddir(root)) {
    changed = false;
    for (const char* name = next_name(root); name != NULL; name = next_name(root)) {
      changed |= remove_entry(dirfd(root), name) || flatten(dirfd(root), name, &counter);
    }
  }
  closedir(root);
  rmdir(path);
}
