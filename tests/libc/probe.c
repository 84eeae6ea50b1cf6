// Usage: probe ACTION ARGUMENT [ACTION ARGUMENT]...   Prints a line for each: the result, or errno's number.
#include <arpa/inet.h>
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <locale.h>
#include <netdb.h>
#include <pwd.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

static const char* read_file(const char* path) {
  static char text[64];
  FILE* file = fopen(path, "r");
  return file != NULL ? fgets(text, sizeof text, file) : NULL;
}

static const char* write_file(const char* path) {
  FILE* file = fopen(path, "w");
  return file != NULL && fputs("written", file) >= 0 && fclose(file) == 0 ? "done" : NULL;
}

static const char* use_temporary_file(const char* pattern) {
  char* path = strdup(pattern);
  return mkstemp(path) >= 0 && unlink(path) == 0 ? "done" : NULL;
}

static const char* resolve(const char* path) { return realpath(path, NULL) != NULL ? "done" : NULL; }
static const char* variable(const char* name) { return getenv(name) ?: "unset"; }

static const char* system_name(const char* unused) {
  static struct utsname name;
  return uname(&name) == 0 ? name.sysname : NULL;
}

static const char* use_port(const char* port, int (*call)(int, const struct sockaddr*, socklen_t)) {
  const struct sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = htons(atoi(port)), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  return call(socket(AF_INET, SOCK_STREAM, 0), (const struct sockaddr*)&address, sizeof address) == 0 ? "done" : NULL;
}

static const char* connect_to(const char* port) { return use_port(port, connect); }
static const char* bind_to(const char* port) { return use_port(port, bind); }
static const char* allocate(const char* bytes) { return calloc(1, strtoul(bytes, NULL, 10)) != NULL ? "done" : NULL; }
static const char* nap(const char* milliseconds) { return usleep(atoi(milliseconds) * 1000) == 0 ? "done" : NULL; }

static int recurse(int depth) {
  volatile char frame[1024];
  frame[depth % sizeof frame] = 1;
  return depth == 0 ? 0 : recurse(depth - 1) + frame[depth % sizeof frame];
}

static const char* use_stack(const char* kilobytes) { return recurse(atoi(kilobytes)) > 0 ? "done" : NULL; }

static const char* fail_assertion(const char* text) {
  printf("%s", text);
  assert(text == NULL);
  return "done";
}

// Gives a string function 20 bytes that have no NUL, or too little room.
static const char* overrun(const char* function) {
  static char* volatile kept;  // So that no write is dropped as unused.
  char* block = kept = memset(malloc(20), 'a', 20);
  const char* longer = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
  static volatile size_t result;
  result = strcmp(function, "strlen") == 0   ? strlen(block)
           : strcmp(function, "strchr") == 0 ? strchr(block, 'b') != NULL
           : strcmp(function, "strcmp") == 0 ? (size_t)strcmp(longer, block)
           : strcmp(function, "strcpy") == 0 ? strcpy(block, longer) != NULL
                                             : (size_t)sprintf(block, "%30d", 1);
  return result != 0 ? "done" : "zero";
}

static int match_one_character(void) {
  regex_t expression;
  setlocale(LC_ALL, "C.UTF-8");
  return regcomp(&expression, "^.$", 0) == 0 ? regexec(&expression, "é", 0, NULL, 0) : 0;
}

// Calls a function in a way that plain JNI would serve.
static const char* lack(const char* function) {
  static char page[4096];
  struct addrinfo* addresses = NULL;
  regex_t expression;
  const int failed = strcmp(function, "mmap") == 0          ? mmap(NULL, 1, PROT_READ, MAP_SHARED, 0, 0) == MAP_FAILED
                     : strcmp(function, "mprotect") == 0    ? mprotect(page, sizeof page, PROT_READ)
                     : strcmp(function, "fesetround") == 0  ? fesetround(0x400)
                     : strcmp(function, "getaddrinfo") == 0 ? getaddrinfo("name.invalid", NULL, NULL, &addresses)
                     : strcmp(function, "getpwnam") == 0    ? getpwnam("root") == NULL
                     : strcmp(function, "sysconf") == 0     ? sysconf(_SC_CHILD_MAX) < 0
                     : strcmp(function, "regcomp") == 0     ? regcomp(&expression, "\\w", 0)
                                                            : match_one_character() == REG_BADPAT;
  return failed ? "failed" : "done";
}

// Maps a megabyte, and unmaps it in halves, again and again.
static const char* remap(const char* rounds) {
  enum { HALF = 1 << 19 };
  for (int round = atoi(rounds); round > 0; --round) {
    char* pages = mmap(NULL, 2L * HALF, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (munmap(pages, HALF) != 0 || munmap(pages + HALF, HALF) != 0) {
      return NULL;
    }
  }
  return "done";
}

int main(int count, char** arguments) {
  static const struct {
    const char* name;
    const char* (*run)(const char*);
  } actions[] = {{"read", read_file},
                 {"write", write_file},
                 {"temporary", use_temporary_file},
                 {"resolve", resolve},
                 {"variable", variable},
                 {"uname", system_name},
                 {"connect", connect_to},
                 {"bind", bind_to},
                 {"allocate", allocate},
                 {"sleep", nap},
                 {"assert", fail_assertion},
                 {"stack", use_stack},
                 {"overrun", overrun},
                 {"lack", lack},
                 {"remap", remap}};
  for (int i = 1; i + 1 < count; i += 2) {
    for (size_t action = 0; action < sizeof actions / sizeof actions[0]; ++action) {
      if (strcmp(arguments[i], actions[action].name) == 0) {
        const char* result = actions[action].run(arguments[i + 1]);
        result != NULL ? puts(result) : printf("errno %d\n", errno);
      }
    }
  }
  return 0;
}
