// What the guest's runtime does in the kernel's place. Each function gives 0, or the line of the first thing that is
// not as on Linux.
#include <errno.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>

#include "libcheri-jni/binary/process/test_libraries/common.h"

#define EXPECT(condition) \
  if (!(condition)) {     \
    return __LINE__;      \
  }

static volatile sig_atomic_t handled;
static volatile word handler_stack;
static volatile int handled_value;
static int ends[2];

static void note(int signal, siginfo_t* information, void* context) {
  (void)signal;
  (void)context;
  handler_stack = (word)__builtin_frame_address(0);
  handled_value = information->si_value.sival_int;
  ++handled;
}

static void handle(int signal, int flags) {
  handled = 0;
  sigaction(signal, &(struct sigaction){.sa_sigaction = note, .sa_flags = SA_SIGINFO | flags}, NULL);
}

static volatile int is_done;

// Feeds the pipe after some signals, if asked to.
static pthread_t target;
static void* keep_signalling(void* feeds) {
  while (!is_done) {
    pthread_kill(target, SIGUSR1);
    if (feeds != NULL && handled > 20 && write(ends[1], "x", 1) == 1) {
      break;
    }
    usleep(500);
  }
  return NULL;
}

static pthread_t start_signalling(int flags) {
  handle(SIGUSR1, flags);
  is_done = 0;
  target = pthread_self();
  pthread_t thread;
  pthread_create(&thread, NULL, keep_signalling, (void*)(word)flags);
  return thread;
}

word signals_interrupt_waits(void) {
  char byte = 0;
  struct timespec left = {0};
  EXPECT(pipe(ends) == 0)
  pthread_t thread = start_signalling(0);
  EXPECT(read(ends[0], &byte, 1) == -1 && errno == EINTR)
  EXPECT(poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1) == -1 && errno == EINTR)
  EXPECT(nanosleep(&(struct timespec){1000, 0}, &left) == -1 && errno == EINTR && left.tv_sec > 900 &&
         left.tv_sec < 1000)
  EXPECT(pause() == -1 && errno == EINTR)
  for (const int before = handled; handled == before;) {
  }
  is_done = 1;
  pthread_join(thread, NULL);
  thread = start_signalling(SA_RESTART);
  EXPECT(read(ends[0], &byte, 1) == 1 && handled > 20)
  return (word)pthread_join(thread, NULL);
}

word broken_pipes_signal(void) {
  handle(SIGPIPE, 0);
  EXPECT(pipe(ends) == 0 && close(ends[0]) == 0)
  EXPECT(write(ends[1], "x", 1) == -1 && errno == EPIPE && handled == 1)
  return 0;
}

word masks_hold_signals_back(void) {
  sigset_t blocked;
  sigset_t none;
  sigemptyset(&none);
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR2);
  sigaddset(&blocked, SIGRTMIN);
  handle(SIGUSR2, 0);
  handle(SIGRTMIN, 0);
  pthread_sigmask(SIG_BLOCK, &blocked, NULL);
  EXPECT(raise(SIGUSR2) == 0 && raise(SIGUSR2) == 0 && handled == 0)
  EXPECT(ppoll(NULL, 0, NULL, &none) == -1 && errno == EINTR && handled == 1)
  for (int value = 1; value <= 3; ++value) {
    EXPECT(pthread_sigqueue(pthread_self(), SIGRTMIN, (union sigval){value}) == 0)
  }
  sigset_t pending;
  EXPECT(sigpending(&pending) == 0 && sigismember(&pending, SIGRTMIN) && !sigismember(&pending, SIGUSR2))
  pthread_sigmask(SIG_UNBLOCK, &blocked, NULL);
  EXPECT(handled == 4 && handled_value == 3)
  return 0;
}

word handlers_choose_their_stack(void) {
  static char stack[1 << 17];
  stack_t before;
  EXPECT(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, &before) == 0)
  handle(SIGUSR1, SA_ONSTACK);
  EXPECT(raise(SIGUSR1) == 0 && handler_stack - (word)stack < sizeof stack)
  handle(SIGUSR1, 0);
  EXPECT(raise(SIGUSR1) == 0 && (word)&before - handler_stack < 16384)
  return (word)sigaltstack(&before, NULL);
}

static void await_handled(int count) {
  while (handled < count) {
    usleep(200);
  }
}

word timers_fire(void) {
  handle(SIGALRM, 0);
  EXPECT(alarm(100) == 0 && alarm(0) == 100)
  EXPECT(setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0)
  await_handled(3);
  struct itimerval last;
  EXPECT(setitimer(ITIMER_REAL, &(struct itimerval){0}, &last) == 0 && last.it_interval.tv_usec == 1000)
  signal(SIGALRM, SIG_IGN);

  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN + 1, .sigev_value = {42}};
  handle(SIGRTMIN + 1, 0);
  EXPECT(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0)
  EXPECT(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000}, NULL) == 0)
  await_handled(1);
  EXPECT(handled_value == 42 && timer_delete(timer) == 0 && timer_delete(timer) == -1)
  return 0;
}

static void count_cleanup(void* unused) {
  (void)unused;
  ++handled;
}

static void* read_until_cancelled(void* unused) {
  pthread_cleanup_push(count_cleanup, NULL);
  is_done = 1;
  unused = (void*)read(ends[0], &unused, 1);
  pthread_cleanup_pop(0);
  return unused;
}

word threads_are_cancelled(void) {
  pthread_t thread;
  void* result = NULL;
  handled = is_done = 0;
  EXPECT(pipe(ends) == 0 && pthread_create(&thread, NULL, read_until_cancelled, NULL) == 0)
  while (!is_done) {
    usleep(200);
  }
  EXPECT(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED &&
         handled == 1)
  return 0;
}

static pthread_mutex_t mutex;
static word total;

static void* add_under_mutex(void* unused) {
  for (int i = 0; i < 200; ++i) {
    pthread_mutex_lock(&mutex);
    const word seen = total;
    sched_yield();
    total = seen + 1;
    pthread_mutex_unlock(&mutex);
  }
  return unused;
}

static void* lock_and_end(void* unused) { return pthread_mutex_lock(&mutex) == 0 ? unused : &mutex; }

word special_mutexes_work(void) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
  EXPECT(pthread_mutex_init(&mutex, &attributes) == 0)
  pthread_t thread;
  pthread_create(&thread, NULL, add_under_mutex, NULL);
  add_under_mutex(NULL);
  EXPECT(pthread_join(thread, NULL) == 0 && total == 400)

  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  EXPECT(pthread_mutex_init(&mutex, &attributes) == 0 && on_new_thread(lock_and_end, NULL) == 0)
  EXPECT(pthread_mutex_lock(&mutex) == EOWNERDEAD)
  return 0;
}

static void* be_meek(void* unused) {
  char name[16] = "";
  clockid_t clock = 0;
  struct timespec used;
  const int works = pthread_setname_np(pthread_self(), "meek") == 0 && nice(1) > 0 &&
                    pthread_getname_np(pthread_self(), name, sizeof name) == 0 && strcmp(name, "meek") == 0 &&
                    pthread_getcpuclockid(pthread_self(), &clock) == 0 && clock_gettime(clock, &used) == 0;
  return works ? unused : &mutex;
}

static void* wait_until_done(void* unused) {
  while (!is_done) {
    usleep(200);
  }
  return unused;
}

word threads_are_named_and_scheduled(void) {
  EXPECT(on_new_thread(be_meek, NULL) == 0)
  pthread_t thread;
  char name[16] = "";
  is_done = 0;
  pthread_create(&thread, NULL, wait_until_done, NULL);
  EXPECT(pthread_setname_np(thread, "other") == 0 && pthread_getname_np(thread, name, sizeof name) == 0)
  is_done = 1;
  EXPECT(strcmp(name, "other") == 0)
  return (word)pthread_join(thread, NULL);
}

static sigjmp_buf recovery;
static void recover(int signal) { siglongjmp(recovery, signal); }

word memory_goes_beyond_32_bits(void) {
  const word far = (word)1 << 32;
  volatile char* bytes = mmap(NULL, 3 * far, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  EXPECT(bytes != MAP_FAILED && mprotect((char*)bytes, far + 1, PROT_READ | PROT_WRITE) == 0)
  bytes[0] = 1;
  bytes[far] = 2;
  EXPECT(bytes[0] == 1 && bytes[far] == 2)
  void (*before)(int) = signal(SIGSEGV, recover);
  const int signalled = sigsetjmp(recovery, 1) ?: bytes[2 * far];
  signal(SIGSEGV, before);
  EXPECT(signalled == SIGSEGV)
  return 0;
}

// Each function gives its own number.
word code_is_replaced(void) {
  for (unsigned char number = 1; number < 4; ++number) {
    unsigned char* code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, (unsigned char[]){0xb8, number, 0, 0, 0, 0xc3}, 6);
    EXPECT(mprotect(code, 4096, PROT_READ | PROT_EXEC) == 0 && ((int (*)(void))code)() == number)
    munmap(code, 4096);
  }
  return 0;
}
