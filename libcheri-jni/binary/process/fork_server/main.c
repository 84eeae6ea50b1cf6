// The fork server's loop. protocol.h says what a fork server is.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "libcheri-jni/binary/environment/remove_tree.h"
#include "libcheri-jni/binary/process/fork_server/new_instance.h"
#include "libcheri-jni/binary/process/fork_server/usage.h"

// Timers' signals. Each carries the process ID of an instance.
#define SIGNAL_MEASURE (SIGRTMIN + 0)
#define SIGNAL_KILL (SIGRTMIN + 1)

// Memory grows only while a process runs, so the timer that has it measured counts its CPU time, and an idle one costs
// nothing. That timer does not fire within a long system call, so a slow round by the wall clock backs it up.
static const struct itimerspec measuring_period = {{0, 10000000}, {0, 10000000}};
static const struct itimerspec grace_period = {{0, 0}, {0, 500000000}};
enum { ROUND_SECONDS = 1 };

// An instance stays unreaped for as long as it is listed, so its process ID names no other process.
struct instance {
  struct instance* next;
  pid_t process;
  int socket;
  int memory;
  uint64_t memory_limit;
  timer_t measuring_timer;
  timer_t killing_timer;
  clockid_t cpu_clock;
  struct timespec cpu_time;  // At the last measurement.
  int kill_reason;           // The status to report if it dies of SIGKILL.
  bool has_kill_timer;
  bool is_dead;
};

// A class's temporary directory. The JVM removes it, unless it ends first.
struct directory {
  struct directory* next;
  char path[];
};

static struct directory* directories;
static struct instance* instances;
static int events;

static bool watch(int descriptor) {
  struct epoll_event event = {.events = EPOLLIN, .data.fd = descriptor};
  return epoll_ctl(events, EPOLL_CTL_ADD, descriptor, &event) == 0;
}

static bool create_timer(clockid_t clock, int signal, pid_t process, timer_t* timer) {
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal, .sigev_value.sival_int = process};
  return timer_create(clock, &event, timer) == 0;
}

static bool start_watching(struct instance* instance) {
  if (clock_getcpuclockid(instance->process, &instance->cpu_clock) != 0 ||
      !create_timer(instance->cpu_clock, SIGNAL_MEASURE, instance->process, &instance->measuring_timer)) {
    return false;
  }
  if (create_timer(CLOCK_MONOTONIC, SIGNAL_KILL, instance->process, &instance->killing_timer)) {
    if (timer_settime(instance->measuring_timer, 0, &measuring_period, NULL) == 0 && watch(instance->socket)) {
      return true;
    }
    timer_delete(instance->killing_timer);
  }
  timer_delete(instance->measuring_timer);
  return false;
}

static void kill_and_reap(pid_t process) {
  kill(process, SIGKILL);
  waitpid(process, NULL, 0);
}

// Takes the socket and the memory if it succeeds.
static bool start_instance(const struct cheri_jni_fork_request* request, const int* descriptors) {
  const pid_t server = getpid();
  struct instance* instance = malloc(sizeof *instance);
  const pid_t process = instance == NULL ? -1 : fork();
  if (process == 0) {
    become_instance(request, descriptors, server);
  }
  if (process > 0) {
    *instance = (struct instance){.next = instances,
                                  .process = process,
                                  .socket = descriptors[CHERI_JNI_FORK_SOCKET],
                                  .memory = descriptors[CHERI_JNI_FORK_MEMORY],
                                  .memory_limit = request->memory_limit,
                                  .kill_reason = CHERI_JNI_KILLED};
    if (start_watching(instance)) {
      instances = instance;
      return true;
    }
  }
  report_failure(descriptors[CHERI_JNI_FORK_SOCKET], process > 0 ? "setting its timers" : "forking");
  if (process > 0) {
    kill_and_reap(process);
  }
  free(instance);
  return false;
}

// Also forgets those that are gone.
static void note_directory(const char* path) {
  for (struct directory** link = &directories; *link != NULL;) {
    struct directory* known = *link;
    if (strcmp(known->path, path) == 0) {
      return;
    }
    if (access(known->path, F_OK) == 0) {
      link = &known->next;
    } else {
      *link = known->next;
      free(known);
    }
  }
  const size_t size = strlen(path) + 1;
  struct directory* added = malloc(sizeof *added + size);
  if (added != NULL) {
    added->next = directories;
    memcpy(added->path, path, size);
    directories = added;
  }
}

// Says whether the JVM is still there.
static bool take_request(void) {
  struct cheri_jni_fork_request request;
  int descriptors[CHERI_JNI_FORK_DESCRIPTORS];
  if (cheri_jni_receive_packet(CHERI_JNI_FORK_SERVER_SOCKET, &request, sizeof request, descriptors,
                               CHERI_JNI_FORK_DESCRIPTORS) != sizeof request) {
    return false;
  }
  note_directory(request.plan.temporary_root);
  // The socket comes last, so it is missing if any descriptor is.
  if (descriptors[CHERI_JNI_FORK_SOCKET] < 0 || !start_instance(&request, descriptors)) {
    close(descriptors[CHERI_JNI_FORK_SOCKET]);
    close(descriptors[CHERI_JNI_FORK_MEMORY]);
  }
  close(descriptors[CHERI_JNI_FORK_EVENTS]);
  close(descriptors[CHERI_JNI_FORK_LIBRARY]);
  close(descriptors[CHERI_JNI_FORK_FILES]);
  return true;
}

static void take_command(int socket) {
  struct instance** link = &instances;
  while ((*link)->socket != socket) {
    link = &(*link)->next;
  }
  struct instance* instance = *link;
  unsigned char command = CHERI_JNI_KILL;
  if (recv(socket, &command, 1, 0) != 1) {
    timer_delete(instance->measuring_timer);
    timer_delete(instance->killing_timer);
    kill_and_reap(instance->process);
    epoll_ctl(events, EPOLL_CTL_DEL, socket, NULL);
    close(socket);
    close(instance->memory);
    *link = instance->next;
    free(instance);
  } else if (command == CHERI_JNI_KILL) {
    kill(instance->process, SIGKILL);
  } else if (!instance->has_kill_timer) {
    instance->has_kill_timer = true;
    timer_settime(instance->killing_timer, 0, &grace_period, NULL);
    if (command == CHERI_JNI_TRACE_AND_KILL) {
      kill(instance->process, SIGSYS);
    }
  }
}

static void enforce_limits(struct instance* instance) {
  struct timespec now = {0};
  clock_gettime(instance->cpu_clock, &now);
  if (now.tv_sec == instance->cpu_time.tv_sec && now.tv_nsec == instance->cpu_time.tv_nsec) {
    return;
  }
  instance->cpu_time = now;
  struct usage usage;
  if (measure_usage(instance->process, instance->memory, &usage)) {
    if (usage.bytes > instance->memory_limit) {
      instance->kill_reason = CHERI_JNI_KILLED_FOR_MEMORY;
    } else if (usage.threads > CHERI_JNI_MOST_THREADS) {
      instance->kill_reason = CHERI_JNI_KILLED_FOR_THREADS;
    } else {
      return;
    }
  }
  kill(instance->process, SIGKILL);
}

// By the time that waitid tells of a death, the process's files are closed and its locks are free.
static void report_if_dead(struct instance* instance) {
  siginfo_t death = {0};
  if (waitid(P_PID, (id_t)instance->process, &death, WEXITED | WNOHANG | WNOWAIT) == 0 && death.si_pid != 0) {
    instance->is_dead = true;
    const struct cheri_jni_status status = {
        .kind = death.si_code == CLD_EXITED ? CHERI_JNI_EXITED : instance->kill_reason, .number = death.si_status};
    cheri_jni_send_packet(instance->socket, &status, sizeof status, NULL, 0);
  }
}

// Says whether to carry on.
static bool take_signal(int signals) {
  struct signalfd_siginfo signal;
  if (read(signals, &signal, sizeof signal) != sizeof signal) {
    return false;
  }
  const int number = (int)signal.ssi_signo;
  for (struct instance* instance = instances; instance != NULL; instance = instance->next) {
    const bool is_named = instance->process == signal.ssi_int;
    if (instance->is_dead) {
      continue;
    }
    if (number == SIGCHLD) {
      report_if_dead(instance);
    } else if (number == SIGALRM || (number == SIGNAL_MEASURE && is_named)) {
      enforce_limits(instance);
    } else if (number == SIGNAL_KILL && is_named) {
      kill(instance->process, SIGKILL);
    }
  }
  if (number == SIGALRM) {
    alarm(ROUND_SECONDS);
  }
  return true;
}

// Signals that ask a program to stop are left pending: a service manager sends them to the JVM too, whose shutdown
// hooks may still need their libraries.
static int listen_to_signals(void) {
  sigset_t set;
  sigfillset(&set);
  sigprocmask(SIG_SETMASK, &set, NULL);
  sigemptyset(&set);
  sigaddset(&set, SIGCHLD);
  sigaddset(&set, SIGALRM);
  sigaddset(&set, SIGNAL_MEASURE);
  sigaddset(&set, SIGNAL_KILL);
  return signalfd(-1, &set, 0);
}

// No instance then has a controlling terminal.
static void leave_terminal(void) {
  const int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK);
  if (terminal >= 0) {
    ioctl(terminal, TIOCNOTTY);
    close(terminal);
  }
}

// Saves each instance from loading it through its supervisor. This process is not confined, so it does that only from
// the system's own directories, which no sandbox may write: see system/files/forbidden.cc.
static void load_locale(void) {
  for (char** variable = environ; *variable != NULL; ++variable) {
    if ((strncmp(*variable, "LANG=", 5) == 0 || strncmp(*variable, "LC_", 3) == 0) && strchr(*variable, '/') != NULL) {
      return;
    }
  }
  if (getenv("LOCPATH") == NULL && getenv("GCONV_PATH") == NULL) {
    setlocale(LC_ALL, "");
    // The data stays. This frees the names, which an instance would otherwise free, and reuse, outside its shared heap.
    setlocale(LC_ALL, "C");
  }
}

int main(int count, char** arguments) {
  if (isfdtype(CHERI_JNI_FORK_SERVER_SOCKET, S_IFSOCK) != 1) {
    fputs("cheri-jni-host runs process sandboxes for the cheri-jni agent, which starts it. It has no options.\n",
          stderr);
    return 2;
  }
  if (close_range(CHERI_JNI_FORK_SERVER_SOCKET + 1, ~0U, 0) != 0) {  // All that the JVM had open.
    return 1;
  }
  leave_terminal();
  unsetenv("LD_PRELOAD");  // Only ForkServer::share can have set it, and it has done its work.
  for (int i = 1; i < count; ++i) {
    dlopen(arguments[i], RTLD_LAZY | RTLD_GLOBAL);
  }
  load_locale();
  events = epoll_create1(0);
  const int signals = listen_to_signals();
  bool carry_on = watch(signals) && watch(CHERI_JNI_FORK_SERVER_SOCKET);
  alarm(ROUND_SECONDS);
  while (carry_on) {
    struct epoll_event event;
    if (epoll_wait(events, &event, 1, -1) != 1) {
      carry_on = errno == EINTR;
    } else if (event.data.fd == CHERI_JNI_FORK_SERVER_SOCKET) {
      carry_on = take_request();
    } else if (event.data.fd == signals) {
      carry_on = take_signal(signals);
    } else {
      take_command(event.data.fd);
    }
  }
  for (const struct instance* instance = instances; instance != NULL; instance = instance->next) {
    kill_and_reap(instance->process);
  }
  for (const struct directory* directory = directories; directory != NULL; directory = directory->next) {
    cheri_jni_remove_tree(directory->path);
  }
  return 0;
}
