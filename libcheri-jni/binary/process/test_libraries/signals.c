// Signals that are meant for the JVM, and the library's own.
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "libcheri-jni/binary/process/test_libraries/common.h"

static int event;
static volatile sig_atomic_t handled;
static struct sigaction previous;

void make_event(void) { event = eventfd(0, 0); }
void set_event(void) { eventfd_write(event, 1); }

// Any signal that wakes epoll_wait ends it, even one with no handler. Gives 0 or errno.
word await_event(void) {
  const int set = epoll_create1(0);
  struct epoll_event wanted = {.events = EPOLLIN};
  epoll_ctl(set, EPOLL_CTL_ADD, event, &wanted);
  return epoll_wait(set, &wanted, 1, -1) == 1 ? 0 : errno;
}

static void count(int number) {
  (void)number;
  free(malloc(64 << 20));
  ++handled;
}

static void count_and_pass_on(int number) {
  previous.sa_handler(number);
  sigaction(number, &previous, NULL);
  raise(number);
  ++handled;
}

void install(int number, word passes_on) {
  sigaction(number, &(struct sigaction){.sa_handler = passes_on != 0 ? count_and_pass_on : count}, &previous);
}
void install_default(int number) { signal(number, SIG_DFL); }
word times_handled(void) { return (word)handled; }

word raise_signal(int number) { return raise(number) == 0 ? 0 : errno; }
word kill_self(int number) { return kill(getpid(), number) == 0 ? 0 : errno; }

static sigset_t block(int number) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, number);
  pthread_sigmask(SIG_BLOCK, &one, NULL);
  return one;
}

static pthread_barrier_t step;

static void* wait_for_signal(void* blocked) {
  const sigset_t one = block((int)(word)blocked);
  pthread_barrier_wait(&step);
  pthread_barrier_wait(&step);
  return (void*)(long)sigtimedwait(&one, NULL, &(struct timespec){0});
}

// Gives the error, or else the signal that the other thread found pending.
word signal_other_thread(int number, word blocked) {
  pthread_t thread;
  pthread_barrier_init(&step, NULL, 2);
  pthread_create(&thread, NULL, wait_for_signal, (void*)blocked);
  pthread_barrier_wait(&step);
  const int error = pthread_kill(thread, number);
  pthread_barrier_wait(&step);
  void* pending = NULL;
  pthread_join(thread, &pending);
  return error != 0 ? (word)error : (word)pending;
}

word raise_and_wait(int number) {
  const sigset_t one = block(number);
  raise(number);
  return (word)sigwaitinfo(&one, NULL);
}

void raise_and_suspend(int number) {
  block(number);
  raise(number);
  sigset_t others;
  sigfillset(&others);
  sigdelset(&others, number);
  sigsuspend(&others);
}
