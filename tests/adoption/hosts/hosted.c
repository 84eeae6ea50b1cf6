// The commands of Hosted.java. Each gives "ok", what it read, or the step that failed and its error.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <jni.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef UNCHANGED
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#endif

enum { MIB = 1 << 20 };

static char answer[256];

#define TRY(condition)                                                      \
  if (!(condition)) {                                                       \
    snprintf(answer, sizeof answer, "%s: %s", #condition, strerror(errno)); \
    return answer;                                                          \
  }

static const char* read_file(const char* path) {
  char real[4096];
  struct stat status;
  const int file = open(path, O_RDONLY);
  TRY(file >= 0)
  TRY(access(path, R_OK) == 0 && stat(path, &status) == 0 && realpath(path, real) != NULL)
  const ssize_t size = read(file, answer, sizeof answer - 1);
  TRY(size >= 0 && close(file) == 0)
  answer[size] = '\0';
  return answer;
}

static const char* write_file(const char* path) {
  const int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  TRY(file >= 0)
  TRY(write(file, "written", 7) == 7 && close(file) == 0)
  return read_file(path);
}

static const char* use_network(void) {
  struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t size = sizeof place;
  const int server = socket(AF_INET, SOCK_STREAM, 0);
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  TRY(bind(server, (void*)&place, size) == 0 && listen(server, 1) == 0)
  TRY(getsockname(server, (void*)&place, &size) == 0 && connect(client, (void*)&place, size) == 0)
  TRY(write(accept(server, NULL, NULL), "x", 1) == 1)
#ifdef UNCHANGED
  const int events = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN};
  TRY(epoll_ctl(events, EPOLL_CTL_ADD, client, &event) == 0 && epoll_wait(events, &event, 1, 600000) == 1)
#endif
  TRY(read(client, answer, 1) == 1)
  return "ok";
}

static const char* leak(long mebibytes) {
  static char* volatile kept;
  for (; mebibytes > 0; --mebibytes) {
    kept = malloc(MIB);
    TRY(kept != NULL)
    memset(kept, 1, MIB);
  }
  return "ok";
}

#ifdef UNCHANGED
static char* map(size_t size, int protection) {
  return mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static void* give_back(void* value) { return value; }

static const char* use_memory(void) {
  char* pages = map(2 * MIB, PROT_READ | PROT_WRITE);
  TRY(pages != MAP_FAILED)
  memset(pages, 1, 2 * MIB);
  TRY(madvise(pages, 4096, MADV_DONTNEED) == 0 && pages[0] == 0 && pages[4096] == 1)
  char* moved = mremap(pages, MIB, 8 * MIB, MREMAP_MAYMOVE);
  TRY(moved != MAP_FAILED && moved[MIB - 1] == 1 && moved[MIB] == 0)
  TRY(mmap(pages, MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == pages && pages[MIB - 1] == 0)
  pthread_t thread;
  void* result = NULL;
  TRY(pthread_create(&thread, NULL, give_back, pages) == 0 && pthread_join(thread, &result) == 0 && result == pages)
  return "ok";
}

static const char* grow_private_mapping(const char* path) {
  char* pages = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, open(path, O_RDONLY), 0);
  TRY(mremap(pages, 4096, 8192, MREMAP_MAYMOVE) != MAP_FAILED)
  return "ok";
}

static const char* reserve(void) {
  const size_t size = (size_t)100 << 30;
  for (int protection = PROT_NONE; protection <= (PROT_READ | PROT_WRITE); protection += PROT_READ | PROT_WRITE) {
    char* volatile pages = map(size, protection);
    TRY(pages != MAP_FAILED && mprotect(pages + size - 4096, 4096, PROT_READ | PROT_WRITE) == 0)
    TRY(pages[size - 1]++ == 0 && pages[size - 1] == 1 && munmap(pages, size) == 0)
  }
  return "ok";
}

static const char* run_unchanged(const char* command, const char* argument) {
  if (strcmp(command, "temporary") == 0) {
    FILE* file = tmpfile();
    TRY(file != NULL && fclose(file) == 0)
    return getenv("TMPDIR");
  }
  if (strcmp(command, "call") == 0) {
    return syscall(strtol(argument, NULL, 10), 0L, 0L, 0L) < 0 ? strerror(errno) : "ok";
  }
  if (strcmp(command, "grow") == 0) {
    return grow_private_mapping(argument);
  }
  return strcmp(command, "reserve") == 0 ? reserve() : use_memory();
}
#endif

static const char* run(const char* command, const char* argument) {
  static const char* volatile nothing;
  if (strcmp(command, "read") == 0) {
    return read_file(argument);
  }
  if (strcmp(command, "write") == 0) {
    return write_file(argument);
  }
  if (strcmp(command, "network") == 0) {
    return use_network();
  }
  if (strcmp(command, "leak") == 0) {
    return leak(strtol(argument, NULL, 10));
  }
  if (strcmp(command, "crash") == 0) {
    return nothing + *nothing;
  }
#ifdef UNCHANGED
  return run_unchanged(command, argument);
#else
  return leak(4);
#endif
}

#define ENTRY(name)                                                                                               \
  JNIEXPORT jstring JNICALL Java_Hosted_##name(JNIEnv* env, jclass type, jstring command, jstring argument) {     \
    (void)type;                                                                                                   \
    return (*env)->NewStringUTF(                                                                                  \
        env, run((*env)->GetStringUTFChars(env, command, NULL), (*env)->GetStringUTFChars(env, argument, NULL))); \
  }
ENTRY(capability)
ENTRY(process)
ENTRY(translated)
