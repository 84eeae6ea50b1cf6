// Ordinary C that asks the operating system for things, and says how that went.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <jni.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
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

// Leaves the file open.
static const char* test_lock(const char* path) {
  const int file = open(path, O_RDWR);
  struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  if (fcntl(file, F_GETLK, &whole) != 0) {
    return NULL;
  }
  const int is_free = whole.l_type == F_UNLCK;
  return is_free != (lockf(file, F_TEST, 0) == 0) ? "lockf disagrees" : is_free ? "free" : "held";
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

static const char* sync_error(const char* unused) { return fsync(STDERR_FILENO) == 0 ? "ok" : NULL; }

static const char* empty_error(const char* unused) { return ftruncate(STDERR_FILENO, 0) == 0 ? "ok" : NULL; }

static const char* wait_forever(const char* unused) {
  int ends[2];
  return pipe(ends) == 0 && read(ends[0], answer, 1) >= 0 ? "ok" : NULL;
}

static const char* write_to_number(const char* number) {
  return write((int)strtol(number, NULL, 10), "C", 1) == 1 ? "ok" : NULL;
}

// Leaves the file open.
static const char* create_with_mask(const char* path) {
  umask(002);
  struct stat status;
  if (fstat(open(path, O_CREAT | O_WRONLY, 0666), &status) != 0) {
    return NULL;
  }
  snprintf(answer, sizeof answer, "%o", status.st_mode & 0777);
  return answer;
}

static const char* print_redirected(const char* path) {
  const int saved = dup(STDERR_FILENO);
  return freopen(path, "w", stderr) != NULL && fputs("redirected", stderr) >= 0 && fflush(stderr) == 0 &&
                 dup2(saved, STDERR_FILENO) == STDERR_FILENO && close(saved) == 0
             ? "ok"
             : NULL;
}

#ifdef __GLIBC__
static const char* use_temporary_file(const char* word) {
  FILE* file = tmpfile();
  return file != NULL && fputs(word, file) >= 0 && fseek(file, 0, SEEK_SET) == 0 &&
                 fgets(answer, sizeof answer, file) != NULL && fclose(file) == 0
             ? answer
             : NULL;
}

static volatile sig_atomic_t alarms;
static void count_alarm(int signal) { ++alarms; }

// Signals without SA_RESTART interrupt a read from a pipe, and never a stat.
static const char* stat_among_signals(const char* path) {
  const struct sigaction on_alarm = {.sa_handler = count_alarm};
  const struct sigevent to_this_thread = {
      .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM, ._sigev_un._tid = gettid()};
  timer_t timer = NULL;
  if (sigaction(SIGALRM, &on_alarm, NULL) != 0 ||
      timer_create(CLOCK_MONOTONIC, (struct sigevent*)&to_this_thread, &timer) != 0 ||
      timer_settime(timer, 0, &(struct itimerspec){{0, 200000}, {0, 200000}}, NULL) != 0) {
    return NULL;
  }
  struct stat status;
  while (alarms < 500 && stat(path, &status) == 0) {
  }
  const char* outcome = alarms < 500 ? "stat failed" : wait_forever("");
  timer_delete(timer);
  return outcome;
}
#endif

static const struct {
  const char* name;
  action* perform;
} actions[] = {
    {"read", read_file},
    {"write", write_file},
    {"mkdir", make_directory},
    {"realpath", resolve_path},
    {"lock", lock_file},
    {"test-lock", test_lock},
    {"sync-error", sync_error},
    {"empty-error", empty_error},
    {"connect", connect_to},
    {"listen", listen_on},
    {"getenv", get_variable},
    {"getpid", get_process},
    {"getppid", get_parent},
    {"print", print_error},
    {"wait", wait_forever},
    {"writable", ask_to_write},
    {"delete", delete_file},
    {"sync", sync_directory},
    {"number", write_to_number},
    {"umask", create_with_mask},
    {"freopen", print_redirected},
#ifdef __GLIBC__
    {"tmpfile", use_temporary_file},
    {"signals", stat_among_signals},
#endif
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
    outcome = errno == EACCES ? "EACCES" : errno == EBADF ? "EBADF" : strerror(errno);
  }
  (*env)->ReleaseStringUTFChars(env, java_name, name);
  (*env)->ReleaseStringUTFChars(env, java_argument, argument);
  return (*env)->NewStringUTF(env, outcome);
}
