#include "sandbox-classes/binary-guest/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/binary-guest/trace.h"

enum { MOST_NEIGHBOURS = 64 };

// The latest first.
static struct library {
  struct library* next;
  void* handle;
  char path[];
}* libraries;

// The directory may be one that all users write to.
static bool has_same_owner(const char* path, const char* neighbour) {
  struct stat own;
  struct stat other;
  return stat(path, &own) == 0 && stat(neighbour, &other) == 0 && own.st_uid == other.st_uid;
}

// Jars unpack several libraries into one directory and load them in order, so that the loader need not find the earlier
// ones. Java may have loaded those elsewhere or not at all, so what the loader misses is looked for beside `path`.
static void* open_with_neighbours(const char* path, char* error, int* tries_left) {
  for (;;) {
    void* handle = dlopen(path, RTLD_LAZY);  // As the JVM does.
    if (handle != NULL) {
      return handle;
    }
    snprintf(error, CHERI_JNI_BUFFER_SIZE, "%s", dlerror());
    const char* name_end = strstr(error, ": cannot open shared object file");
    if (name_end == NULL || memchr(error, '/', (size_t)(name_end - error)) != NULL || --*tries_left < 0) {
      return NULL;
    }
    char neighbour[PATH_MAX];
    snprintf(neighbour, sizeof neighbour, "%.*s%.*s", (int)(basename(path) - path), path, (int)(name_end - error),
             error);
    if (!has_same_owner(path, neighbour) || open_with_neighbours(neighbour, error, tries_left) == NULL) {
      return NULL;
    }
  }
}

bool load_library(char* buffer) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%.*s", PATH_MAX - 1, buffer);
  int tries_left = MOST_NEIGHBOURS;
  void* handle = open_with_neighbours(path, buffer, &tries_left);
  if (handle == NULL) {
    return false;
  }
  struct library* library = malloc(sizeof *library + strlen(path) + 1);
  if (library == NULL) {
    snprintf(buffer, CHERI_JNI_BUFFER_SIZE, "there is no memory left under its limit");
    return false;
  }
  library->handle = handle;
  memcpy(library->path, path, strlen(path) + 1);
  library->next = __atomic_load_n(&libraries, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(&libraries, &library->next, library, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
  }
  return library->next != NULL || dlinfo(handle, RTLD_DI_LINKMAP, (void*)&traced_library) == 0;
}

uint64_t find_symbol_address(const char* name) {
  if (strcmp(name, "cheri_jni_environment") == 0 || strcmp(name, "cheri_jni_virtual_machine") == 0 ||
      strstr(name, "cheri_jni_foreign_") == name) {
    return (uint64_t)dlsym(RTLD_DEFAULT, name);
  }
  const char* symbol = basename(name);
  const size_t length = symbol == name ? 0 : (size_t)(symbol - name) - 1;
  for (struct library* each = __atomic_load_n(&libraries, __ATOMIC_ACQUIRE); each != NULL; each = each->next) {
    if (length == 0 ? each->next == NULL : strncmp(each->path, name, length) == 0 && each->path[length] == '\0') {
      return (uint64_t)dlsym(each->handle, symbol);
    }
  }
  return 0;
}
