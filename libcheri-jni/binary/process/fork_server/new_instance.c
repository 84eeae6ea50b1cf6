#include "libcheri-jni/binary/process/fork_server/new_instance.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { FIRST_RECEIVED = CHERI_JNI_MEMORY_DESCRIPTOR, FIRST_UNUSED = FIRST_RECEIVED + CHERI_JNI_FORK_DESCRIPTORS };
_Static_assert(FIRST_RECEIVED + CHERI_JNI_FORK_EVENTS == CHERI_JNI_EVENT_DESCRIPTOR, "descriptors keep their order");
_Static_assert(FIRST_RECEIVED + CHERI_JNI_FORK_LIBRARY == CHERI_JNI_LIBRARY_DESCRIPTOR, "descriptors keep their order");
_Static_assert(FIRST_RECEIVED + CHERI_JNI_FORK_FILES == CHERI_JNI_FILES_DESCRIPTOR, "descriptors keep their order");

void report_failure(int socket, const char* step) {
  struct cheri_jni_status status = {.kind = CHERI_JNI_NOT_STARTED, .number = errno};
  snprintf(status.text, sizeof status.text, "%s", step);
  cheri_jni_send_packet(socket, &status, sizeof status, NULL, 0);
}

// The fork server's other descriptors include the memory of every other instance.
static bool keep_only(const int* descriptors) {
  int moved[CHERI_JNI_FORK_DESCRIPTORS];
  for (int i = 0; i < CHERI_JNI_FORK_DESCRIPTORS; ++i) {
    moved[i] = fcntl(descriptors[i], F_DUPFD, FIRST_UNUSED);
  }
  for (int i = 0; i < CHERI_JNI_FORK_DESCRIPTORS; ++i) {
    if (dup2(moved[i], FIRST_RECEIVED + i) < 0) {
      return false;
    }
  }
  return close_range(FIRST_UNUSED, ~0U, 0) == 0;
}

// Instances that shared one open file could talk through its position and its locks.
static bool reopen_library(void) {
  char path[32];
  snprintf(path, sizeof path, "/proc/self/fd/%d", CHERI_JNI_LIBRARY_DESCRIPTOR);
  const int own = open(path, O_RDONLY);
  return own >= 0 && dup2(own, CHERI_JNI_LIBRARY_DESCRIPTOR) >= 0 && close(own) == 0;
}

// When memory runs out, the kernel should pick a sandbox before the JVM.
static void raise_out_of_memory_score(void) {
  const int score = open("/proc/self/oom_score_adj", O_WRONLY);
  if (score >= 0) {
    dprintf(score, "1000");
    close(score);
  }
}

void become_instance(const struct cheri_jni_fork_request* request, const int* descriptors, pid_t server) {
  // This signal follows the thread that forked. The fork server has only one, which the JVM could not promise.
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != server || !keep_only(descriptors)) {
    _exit(1);
  }
  raise_out_of_memory_score();

  const int socket = FIRST_RECEIVED + CHERI_JNI_FORK_SOCKET;
  struct cheri_jni_status started = {.kind = CHERI_JNI_STARTED, .number = getpid()};
  snprintf(started.text, sizeof started.text, "/proc/%d/fd/%d", server, descriptors[CHERI_JNI_FORK_MEMORY]);
  const char* failed_step = reopen_library() ? cheri_jni_guest_prepare(&request->layout) : "opening its library";
  const int listener = failed_step == NULL ? cheri_jni_confine(&request->plan, &failed_step) : -1;
  if (listener < 0) {
    report_failure(socket, failed_step);
    _exit(1);
  }
  // With the listener, a library could answer its own system calls.
  if (cheri_jni_send_packet(socket, &started, sizeof started, &listener, 1) < 0 || close(listener) != 0 ||
      close(socket) != 0) {
    _exit(1);
  }
  cheri_jni_guest_serve();
}
