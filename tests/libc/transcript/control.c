// setjmp, signals, options, the environment and exit.
#include <getopt.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "transcript.h"

static jmp_buf context;

static void descend(int depth, int value) {
  char frame[64];
  snprintf(frame, sizeof frame, "%d", depth);
  if (depth > 0) {
    descend(depth - 1, value);
  } else if (value >= 0) {
    longjmp(context, value);
  }
  puts(frame);
}

static void registered_early(void) { puts("registered by a constructor"); }
static void on_signal(int number) { SHOW(number); }
__attribute__((constructor)) static void construct(void) { atexit(registered_early); }
__attribute__((destructor)) static void destruct(void) { puts("destructor"); }
static void last(void) { puts("last"); }

static void first(void) {
  puts("first");
  SHOW(atexit(last));
}

void control(void) {
  static int jumps;
  const int value = setjmp(context);
  SHOW(value);
  if (jumps < 3) {
    descend(50, 7 * jumps++);
  }

  SHOW(signal(SIGUSR1, on_signal) == SIG_DFL);
  SHOW(raise(SIGUSR1));
  SHOW_ERROR(signal(SIGKILL, on_signal) == SIG_ERR);
  SHOW(syscall(SYS_getpid) == getpid());

  char* arguments[] = {"program", "-ab", "x", "--long=y", "rest", NULL};
  const struct option options[] = {{"long", required_argument, NULL, 'l'}, {NULL, 0, NULL, 0}};
  for (int option; (option = getopt_long(5, arguments, "ab:", options, NULL)) != -1;) {
    printf("%c %s\n", option, option == 'a' ? "" : optarg);
  }
  SHOW_TEXT(arguments[optind]);

  SHOW_TEXT(getenv("A"));
  SHOW(setenv("A", "one", 0) + setenv("A", "two", 0) + putenv("B=three"));
  printf("%s %s %s\n", getenv("A"), getenv("B"), environ[0]);
  SHOW(unsetenv("A"));
  SHOW_TEXT(getenv("A"));

  SHOW(atexit(first));
  SHOW(setvbuf(stdout, NULL, _IOFBF, 4096));
  puts("buffered until exit");
  exit(0);
}
