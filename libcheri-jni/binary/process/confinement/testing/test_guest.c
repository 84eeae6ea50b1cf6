// Confines itself, then makes whatever calls a test sends.
#include "libcheri-jni/binary/process/confinement/testing/test_guest.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "libcheri-jni/abi/process_descriptors.h"
#include "libcheri-jni/binary/process/confinement/enter.h"
#include "sandbox-classes/binary-guest/engine.h"
#include "sandbox-classes/binary-guest/x86_64/calls.h"
#include "sandbox-classes/process-guest/descriptors.h"

static long load(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  int (*answer)(void) = library == NULL ? NULL : (int (*)(void))dlsym(library, "answer");
  return answer == NULL ? -1 : answer();
}

static void* sleep_forever(void* unused) {
  pause();
  return unused;
}

static long start_threads(long count) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 16);
  long started = 0;
  pthread_t thread;
  while (started < count && pthread_create(&thread, &attributes, sleep_forever, NULL) == 0) {
    if (++started == 1 && pthread_setname_np(thread, "named") != 0) {
      return -1;
    }
  }
  return started;
}

static volatile sig_atomic_t caught;
static void note_signal(int number) { caught = number; }

static pid_t own_process;  // Once confined, getpid gives the supervisor's.

static long catch_signal(void) {
  return signal(SIGUSR1, note_signal) != SIG_ERR && tgkill(own_process, gettid(), SIGUSR1) == 0 ? caught : -1;
}

static long generate(unsigned char value) {
  const unsigned char code[] = {0xB8, value, 0, 0, 0, 0xC3};  // mov $value, %eax; ret
  void* page = mmap(NULL, sizeof code, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, code, sizeof code);
  return mprotect(page, sizeof code, PROT_READ | PROT_EXEC) == 0 ? ((int (*)(void))page)() : -1;
}

static long list_environment(char* buffer) {
  for (char** variable = environ; *variable != NULL; ++variable) {
    buffer = stpcpy(stpcpy(buffer, *variable), "\n");
  }
  return 0;
}

static long call_as_32_bit(void) {
  long result = 20;  // getpid
  __asm__ volatile("int $0x80" : "+a"(result) : : "memory");
  return result;
}

static long use_libc(void) {
  const time_t now = time(NULL);
  pthread_attr_t attributes;
  return localtime(&now) != NULL && setlocale(LC_ALL, "C.UTF-8") != NULL &&
                 pthread_getattr_np(pthread_self(), &attributes) == 0 && sysconf(_SC_NPROCESSORS_CONF) > 0
             ? 0
             : -1;
}

enum { MOST_IN_MESSAGE = 253 };

static bool send_copies(int socket, int descriptor, size_t count) {
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(MOST_IN_MESSAGE * sizeof descriptor)] = {0};
  const size_t size = count * sizeof descriptor;
  struct iovec byte = {control, 1};
  const struct msghdr message = {
      .msg_iov = &byte, .msg_iovlen = 1, .msg_control = control, .msg_controllen = CMSG_SPACE(size)};
  struct cmsghdr* header = (struct cmsghdr*)control;
  *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  for (size_t offset = 0; offset < size; offset += sizeof descriptor) {
    memcpy(CMSG_DATA(header) + offset, &descriptor, sizeof descriptor);
  }
  return sendmsg(socket, &message, MSG_DONTWAIT) == 1;
}

static long park_descriptors(void) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) {
    return -1;
  }
  const int file = open("/dev/null", O_RDONLY);
  long parked = 0;
  while (parked < 4000 && send_copies(ends[0], file, MOST_IN_MESSAGE)) {
    parked += MOST_IN_MESSAGE;
  }
  return parked;
}

static long pass_descriptor(int descriptor) {
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof descriptor)] = {0};
  char byte = 0;
  struct iovec data = {&byte, 1};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0 || !send_copies(ends[0], descriptor, 1) ||
      recvmsg(ends[1], &message, 0) != 1) {
    return -errno;
  }
  memcpy(&descriptor, CMSG_DATA((struct cmsghdr*)control), sizeof descriptor);
  return descriptor;
}

static void* call_and_end(void* number) { return (void*)syscall((long)number); }

static long perform(long number, const uint64_t* words) {
  switch (number) {
    case TEST_GUEST_LOAD:
      return load((const char*)words[0]);
    case TEST_GUEST_THREADS:
      return start_threads((long)words[0]);
    case TEST_GUEST_CATCH_SIGNAL:
      return catch_signal();
    case TEST_GUEST_GENERATE:
      return generate(words[0]);
    case TEST_GUEST_ENVIRONMENT:
      return list_environment((char*)words[0]);
    case TEST_GUEST_32_BIT_CALL:
      return call_as_32_bit();
    case TEST_GUEST_USE_LIBC:
      return use_libc();
    case TEST_GUEST_PARK:
      return park_descriptors();
    case TEST_GUEST_PASS:
      return pass_descriptor((int)words[0]);
    case TEST_GUEST_WRITE:
      return write((int)words[0], "x", 1) < 0 ? -errno : 1;
    case TEST_GUEST_ECHO:
      return (long)words[0];
    case TEST_GUEST_WITHOUT_RUNTIME:
      return RAW_SYSCALL((long)words[0], words[1], words[2], words[3], words[4], words[5]);
    case TEST_GUEST_CALL_IN_THREAD:
      return pthread_create(&(pthread_t){0}, NULL, call_and_end, (void*)words[0]);
    default: {
      const long result = syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
      return result == -1 ? -errno : result;
    }
  }
}

static long make_call(int number, ucontext_t* context) {
  const greg_t* words = context->uc_mcontext.gregs;
  return raw_syscall(number, words[REG_RDI], words[REG_RSI], words[REG_RDX], words[REG_R10], words[REG_R8],
                     words[REG_R9]);
}

static void on_trap(int signal, siginfo_t* information, void* raw_context) {
  (void)signal;
  ucontext_t* context = raw_context;
  context->uc_mcontext.gregs[REG_RAX] = emulate_with_descriptors(information->si_syscall, context, make_call);
}

static void on_close_by_java(int signal, siginfo_t* information, void* context) {
  (void)signal;
  (void)context;
  is_signal_for_engine(information);
}

int main(void) {
  static struct cheri_jni_confinement_plan plan;
  static struct test_guest_message message;
  const char* failed_step = NULL;
  if (signal(SIGPIPE, SIG_IGN) == SIG_ERR || read(TEST_GUEST_CHANNEL, &plan, sizeof plan) != sizeof plan) {
    return 1;
  }
  const struct sigaction trap = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_NODEFER};
  const struct sigaction closing = {.sa_sigaction = on_close_by_java, .sa_flags = SA_SIGINFO | SA_RESTART};
  own_process = getpid();
  closefrom(TEST_GUEST_CHANNEL + 1);
  dup2(TEST_GUEST_CHANNEL, CHERI_JNI_FIRST_SENDING_SOCKET);
  if (sigaction(SIGSYS, &trap, NULL) != 0 || sigaction(SIGILL, &closing, NULL) != 0 || !trap_descriptor_calls()) {
    return 1;
  }
  const int listener = cheri_jni_confine(&plan, &failed_step);
  if (listener < 0 || !send_copies(CHERI_JNI_FIRST_SENDING_SOCKET, listener, 1)) {
    return 1;
  }
  close(listener);
  close(CHERI_JNI_FIRST_SENDING_SOCKET);
  start_sharing_descriptors();
  for (ssize_t size = 0; (size = RAW_SYSCALL(SYS_read, TEST_GUEST_CHANNEL, &message, sizeof message)) > 0;) {
    for (int i = 0; i < 6; ++i) {
      message.words[i] += message.is_pointer[i] ? (uintptr_t)message.memory : 0;
    }
    message.number = perform(message.number, message.words);
    RAW_SYSCALL(SYS_write, TEST_GUEST_CHANNEL, &message, size);
  }
  return 0;
}
