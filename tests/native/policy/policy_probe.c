// Ordinary C that asks the operating system for things, and says how that went.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <jni.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

// Each gives its outcome, or null with errno set.
typedef const char* action(const char* argument);

static char answer[256];

static const char* read_file(const char* path) {
  FILE* file = fopen(path, "r");
  if (file == NULL) {
    return NULL;
  }
  answer[fread(answer, 1, sizeof answer - 1, file)] = '\0';
  return fclose(file) == 0 ? answer : NULL;
}

static const char* write_file(const char* path) {
  FILE* file = fopen(path, "w");
  return file != NULL && fputs("written", file) >= 0 && fclose(file) == 0 ? "ok" : NULL;
}

static const char* make_directory(const char* path) { return mkdir(path, 0700) == 0 ? "ok" : NULL; }

static const char* ask_to_write(const char* path) { return access(path, W_OK) == 0 ? "ok" : NULL; }
static const char* delete_file(const char* path) { return unlink(path) == 0 ? "ok" : NULL; }

static const char* sync_directory(const char* path) {
  const int directory = open(path, O_RDONLY);
  return directory >= 0 && fsync(directory) == 0 && close(directory) == 0 ? "ok" : NULL;
}

static const char* resolve_path(const char* path) {
  char* resolved = realpath(path, NULL);
  const char* outcome = resolved != NULL ? "ok" : NULL;
  free(resolved);
  return outcome;
}

// Leaves the file open.
static const char* lock_file(const char* path) {
  const int file = open(path, O_CREAT | O_RDWR, 0600);
  struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  return file >= 0 && fcntl(file, F_SETLK, &whole) == 0 ? "ok" : NULL;
}

static const char* use_loopback(const char* port, int listens) {
  const struct sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = htons(strtol(port, NULL, 10)), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const struct sockaddr* generic = (const struct sockaddr*)&address;
  const int endpoint = socket(AF_INET, SOCK_STREAM, 0);
  const int succeeded = listens ? bind(endpoint, generic, sizeof address) == 0 && listen(endpoint, 1) == 0
                                : connect(endpoint, generic, sizeof address) == 0 && write(endpoint, "!", 1) == 1;
  return succeeded && close(endpoint) == 0 ? "ok" : NULL;
}

static const char* connect_to(const char* port) { return use_loopback(port, 0); }
static const char* listen_on(const char* port) { return use_loopback(port, 1); }

static const char* get_variable(const char* name) {
  const char* value = getenv(name);
  return value != NULL ? value : "unset";
}

// The C library takes these two for calls that cannot fail, and need not set errno.
static const char* get_process(const char* unused) { return getpid() > 0 ? "ok" : "refused"; }
static const char* get_parent(const char* unused) { return getppid() >= 0 ? "ok" : "refused"; }

static const char* print_error(const char* line) { return fprintf(stderr, "%s\n", line) > 0 ? "ok" : NULL; }

static const char* wait_forever(const char* unused) {
  int ends[2];
  return pipe(ends) == 0 && read(ends[0], answer, 1) >= 0 ? "ok" : NULL;
}

static const struct {
  const char* name;
  action* perform;
} actions[] = {
    {"read", read_file},        {"write", write_file},   {"mkdir", make_directory}, {"realpath", resolve_path},
    {"lock", lock_file},        {"connect", connect_to}, {"listen", listen_on},     {"getenv", get_variable},
    {"getpid", get_process},    {"getppid", get_parent}, {"print", print_error},    {"wait", wait_forever},
    {"writable", ask_to_write}, {"delete", delete_file}, {"sync", sync_directory},
};

JNIEXPORT jstring JNICALL Java_org_cherijni_tests_policy_Probe_perform(JNIEnv* env, jclass probe, jstring java_name,
                                                                       jstring java_argument) {
  const char* name = (*env)->GetStringUTFChars(env, java_name, NULL);
  const char* argument = (*env)->GetStringUTFChars(env, java_argument, NULL);
  const char* outcome = "no such action";
  for (size_t i = 0; i < sizeof actions / sizeof actions[0]; ++i) {
    if (strcmp(name, actions[i].name) == 0) {
      outcome = actions[i].perform(argument);
    }
  }
  if (outcome == NULL) {
    outcome = errno == EACCES ? "EACCES" : strerror(errno);
  }
  (*env)->ReleaseStringUTFChars(env, java_name, name);
  (*env)->ReleaseStringUTFChars(env, java_argument, argument);
  return (*env)->NewStringUTF(env, outcome);
}
