// The agent as one file, for build tools to fetch. It holds the agent and all that the agent reads or runs, and hands
// them over as sealed files in memory. So it needs no execute bit and no writable folder, JVMs share nothing, and no
// sandbox can change a file, whatever it may write.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <jni.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// contents.inc has a line FILE(identifier, "name") for each file, and a line FORWARD(name) for each native method.
#define FORWARD(name)
#define FILE(identifier, name) extern const char identifier##_start[], identifier##_end[];
#include "contents.inc"
#undef FILE

static struct file {
  const char* name;
  const char* start;
  const char* end;
  char path[48];
} files[] = {
#define FILE(identifier, name) {name, identifier##_start, identifier##_end, ""},
#include "contents.inc"
#undef FILE
};
#undef FORWARD

enum {
  FILE_COUNT = sizeof files / sizeof *files,
  MAY_EXECUTE = 0x10,  // MFD_EXEC, which Linux 6.3 added, and may insist on.
};

static void* agent;

// The JVM looks for the agent's native methods in this library.
#define FILE(identifier, name)
#define FORWARD(name)                                                                   \
  static void* find_##name(void) { return agent != NULL ? dlsym(agent, #name) : NULL; } \
  JNIEXPORT void name(void) __attribute__((ifunc("find_" #name)));
#include "contents.inc"

// Carrying on would run native code unconfined.
static _Noreturn void fail(const char* name, const char* cause) {
  fprintf(stderr, "cheri-jni: cannot load %s from memory: %s. Install cheri-jni, and use its own agent.\n", name,
          cause);
  _Exit(1);
}

// The descriptor stays open. Its path names this process by number, so that it means the same to a child or a debugger.
static void unpack(struct file* file) {
  int descriptor = memfd_create(file->name, MFD_CLOEXEC | MFD_ALLOW_SEALING | MAY_EXECUTE);
  if (descriptor < 0 && errno == EINVAL) {
    descriptor = memfd_create(file->name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
  }
  char process[16] = "";
  if (descriptor < 0 || write(descriptor, file->start, (size_t)(file->end - file->start)) != file->end - file->start ||
      fcntl(descriptor, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) != 0 ||
      readlink("/proc/self", process, sizeof process - 1) < 0) {
    fail(file->name, strerror(errno));
  }
  snprintf(file->path, sizeof file->path, "/proc/%s/fd/%d", process, descriptor);
}

// Empty if there is no such file.
static const char* path_of(const char* name) {
  for (const struct file* file = files; file < files + FILE_COUNT; ++file) {
    if (strcmp(file->name, name) == 0) {
      return file->path;
    }
  }
  return "";
}

static void* load(const char* name) {
  void* library = dlopen(path_of(name), RTLD_NOW);
  if (library == NULL) {
    fail(name, dlerror());
  }
  return library;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM* vm, char* options, void* reserved) {
  if (agent == NULL) {
    for (struct file* file = files; file < files + FILE_COUNT; ++file) {
      unpack(file);
    }
    load(CHERI_JNI_ZYDIS);  // The agent then finds it by its soname.
    agent = load("libcheri-jni.so");
    *(__typeof__(path_of)**)dlsym(agent, "cheri_jni_find_file") = path_of;
  }
  return ((__typeof__(Agent_OnLoad)*)dlsym(agent, "Agent_OnLoad"))(vm, options, reserved);
}
