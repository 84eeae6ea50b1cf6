#include "sandbox-classes/process-guest/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "sandbox-classes/process-guest/memory.h"
#include "sandbox-classes/process-guest/runtime.h"
#include "sandbox-classes/process-guest/symbols.h"
#include "sandbox-classes/process-guest/trace.h"

enum { MOST_NEIGHBOURS = 64 };

static void* library;

// The directory may be one that all users write to.
static bool has_same_owner(const char* path) {
  struct stat own = {0};
  struct stat other;
  return RAW_SYSCALL(SYS_fstat, CHERI_JNI_LIBRARY_DESCRIPTOR, &own) == 0 && stat(path, &other) == 0 &&
         own.st_uid == other.st_uid;
}

// Jars unpack several libraries into one directory and load them in order, so that the loader need not find the earlier
// ones. Here those were never loaded, so what the loader misses is looked for beside `path`.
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
    if (!has_same_owner(neighbour) || open_with_neighbours(neighbour, error, tries_left) == NULL) {
      return NULL;
    }
  }
}

static int remark_on_dependency(struct dl_phdr_info* object, size_t size, void* unused) {
  (void)size;
  (void)unused;
  struct dl_find_object found;
  if (is_in_heap((uint64_t)object->dlpi_phdr, 1) && _dl_find_object((void*)object->dlpi_phdr, &found) == 0 &&
      found.dlfo_link_map != traced_library && exports_native_methods(found.dlfo_link_map)) {
    give_notice(CHERI_JNI_NOTICE_NATIVES_ELSEWHERE);
  }
  return 0;
}

bool load_library(char* buffer) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s", buffer);
  int tries_left = MOST_NEIGHBOURS;
  library = open_with_neighbours(path, buffer, &tries_left);
  if (library == NULL || dlinfo(library, RTLD_DI_LINKMAP, (void*)&traced_library) != 0) {
    return false;
  }
  dl_iterate_phdr(remark_on_dependency, NULL);
  return true;
}

uint64_t find_symbol_address(const char* name) {
  const bool is_own = strcmp(name, "cheri_jni_environment") == 0 || strcmp(name, "cheri_jni_virtual_machine") == 0;
  return (uint64_t)dlsym(is_own ? RTLD_DEFAULT : library, name);
}
