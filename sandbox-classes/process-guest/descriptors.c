#include "sandbox-classes/process-guest/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libcheri-jni/abi/process_descriptors.h"
#include "sandbox-classes/process-guest/runtime.h"
#include "sandbox-classes/process-guest/trap_filter.h"
#include "sandbox-classes/process-guest/x86_64/calls.h"
#include "sandbox-classes/process-guest/x86_64/context.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define ASK_SUPERVISOR(...) RAW_SYSCALL(SYS_ioctl, -1, __VA_ARGS__)

enum { NO_ORIGINAL = -1 };

// The kernel would make these for the runtime's own descriptors too. The first argument is a descriptor.
// clang-format off
static const int using_calls[] = {
    SYS_pread64, SYS_pwrite64, SYS_read, SYS_write, SYS_lseek, SYS_fstat, SYS_recvfrom, SYS_sendto, SYS_epoll_wait,
    SYS_epoll_pwait, SYS_epoll_pwait2, SYS_fsync, SYS_fdatasync, SYS_ftruncate, SYS_fallocate, SYS_fadvise64, SYS_flock,
    SYS_fstatfs, SYS_getdents64, SYS_ioctl, SYS_readahead, SYS_sync_file_range, SYS_readv, SYS_writev, SYS_preadv,
    SYS_pwritev, SYS_preadv2, SYS_pwritev2, SYS_getpeername, SYS_getsockname, SYS_getsockopt, SYS_setsockopt,
    SYS_shutdown, SYS_timerfd_gettime, SYS_timerfd_settime};

// These may make, close or send descriptors.
static const int changing_calls[] = {
    SYS_close, SYS_close_range, SYS_dup, SYS_dup2, SYS_dup3, SYS_pipe, SYS_pipe2, SYS_socket, SYS_socketpair, SYS_accept,
    SYS_accept4, SYS_eventfd2, SYS_epoll_create, SYS_epoll_create1, SYS_timerfd_create, SYS_signalfd4, SYS_recvmsg,
    SYS_recvmmsg, SYS_sendmsg, SYS_sendmmsg};
// clang-format on

static bool is_numbering;

void start_numbering_descriptors(void) { is_numbering = true; }

static bool is_checked_number(int number) {
  return number > STDERR_FILENO && number < CHERI_JNI_FIRST_UNCHECKED_NUMBER;
}

static long check(int number) { return is_checked_number(number) ? ASK_SUPERVISOR(CHERI_JNI_CHECK_NUMBER, number) : 0; }

// Calls on the higher numbers go straight to the kernel. If that knows no such descriptor, the supervisor logs whether
// the number is the JVM's.
static void explain_bad_number(int number) {
  if (is_numbering && number >= CHERI_JNI_FIRST_UNCHECKED_NUMBER) {
    ASK_SUPERVISOR(CHERI_JNI_CHECK_NUMBER, number);
  }
}

static ssize_t explained(ssize_t result, int number) {
  if (result < 0 && errno == EBADF) {
    explain_bad_number(number);
  }
  return result;
}

// These take the place of the C library's functions, as a trap would slow every read and write. The C library exports
// its own under second names.
__typeof__(read) libc_read __asm__("__read");
__typeof__(write) libc_write __asm__("__write");
__typeof__(pread) libc_pread __asm__("__pread64");
__typeof__(pwrite) libc_pwrite __asm__("__pwrite64");
__typeof__(send) libc_send __asm__("__send");

EXPORTED ssize_t read(int file, void* to, size_t size) { return explained(libc_read(file, to, size), file); }
EXPORTED ssize_t write(int file, const void* from, size_t size) {
  return explained(libc_write(file, from, size), file);
}
EXPORTED ssize_t pread(int file, void* to, size_t size, off_t at) {
  return explained(libc_pread(file, to, size, at), file);
}
EXPORTED ssize_t pwrite(int file, const void* from, size_t size, off_t at) {
  return explained(libc_pwrite(file, from, size, at), file);
}
EXPORTED ssize_t recv(int file, void* to, size_t size, int flags) {
  return explained(recvfrom(file, to, size, flags, NULL, NULL), file);
}
EXPORTED ssize_t send(int file, const void* from, size_t size, int flags) {
  return explained(libc_send(file, from, size, flags), file);
}
EXPORTED __typeof__(pread64) pread64 __attribute__((alias("pread")));
EXPORTED __typeof__(pwrite64) pwrite64 __attribute__((alias("pwrite")));

static long check_arguments(int call, const ucontext_t* context) {
  const int first = (int)syscall_argument(context, 0);
  switch (call) {
    case SYS_mmap:
      return (syscall_argument(context, 3) & MAP_ANONYMOUS) != 0 ? 0 : check((int)syscall_argument(context, 4));
    case SYS_copy_file_range:
    case SYS_epoll_ctl:
      return check(first) != 0 ? -EBADF : check((int)syscall_argument(context, 2));
    case SYS_accept:
    case SYS_accept4:
    case SYS_close:
    case SYS_fcntl:
    case SYS_recvmmsg:
    case SYS_recvmsg:
    case SYS_sendmmsg:
    case SYS_sendmsg:
    case SYS_signalfd4:
      return check(first);
    default:
      for (size_t i = 0; i < COUNT(using_calls); ++i) {
        if (call == using_calls[i]) {
          return check(first);
        }
      }
      return 0;
  }
}

// Numbers 0 to 2 stay taken, so that the kernel does not hand them out: the supervisor puts /dev/null there.
static long close_one(int number) {
  if (number >= 0 && number <= STDERR_FILENO) {
    const long held = ASK_SUPERVISOR(CHERI_JNI_CHECK_NUMBER, number);
    return held != 0 ? held : ASK_SUPERVISOR(CHERI_JNI_RELEASE_NUMBERS, number, number);
  }
  const long result = RAW_SYSCALL(SYS_close, number);
  ASK_SUPERVISOR(result == -EBADF ? CHERI_JNI_CHECK_NUMBER : CHERI_JNI_RELEASE_NUMBERS, number, number);
  return result;
}

static long close_many(unsigned first, unsigned last, unsigned flags) {
  if (first > last || (flags & ~(CLOSE_RANGE_CLOEXEC | CLOSE_RANGE_UNSHARE)) != 0) {
    return -EINVAL;
  }
  // The supervisor looks at one table for all threads.
  RAW_SYSCALL(SYS_close_range, MAX(first, CHERI_JNI_FIRST_LIBRARY_NUMBER), last, flags & CLOSE_RANGE_CLOEXEC);
  return (flags & CLOSE_RANGE_CLOEXEC) != 0 ? 0 : ASK_SUPERVISOR(CHERI_JNI_RELEASE_NUMBERS, first, last);
}

// `number` is the supervisor's answer.
static long copy_to(long number, int original, int flags) {
  const long result = number < 0 || number == original ? number : RAW_SYSCALL(SYS_dup3, original, number, flags);
  if (result < 0 && number >= 0) {
    close_one((int)number);
  }
  return result;
}

static long duplicate(int original, int lowest, int flags) {
  return original < 0 ? -EBADF : copy_to(ASK_SUPERVISOR(CHERI_JNI_RESERVE_NUMBER, lowest, original), original, flags);
}

static long duplicate_onto(int original, int number, int flags) {
  if (original == number || (flags & ~O_CLOEXEC) != 0) {
    return -EINVAL;
  }
  return original < 0 ? -EBADF
                      : copy_to(ASK_SUPERVISOR(CHERI_JNI_RESERVE_EXACT_NUMBER, number, original), original, flags);
}

// For a descriptor that the kernel has just made, or its error.
static long renumber(long made) {
  if (made < 0) {
    return made;
  }
  const int flags = RAW_SYSCALL(SYS_fcntl, made, F_GETFD) == FD_CLOEXEC ? O_CLOEXEC : 0;
  const long result = copy_to(ASK_SUPERVISOR(CHERI_JNI_RESERVE_NUMBER, 0, NO_ORIGINAL), (int)made, flags);
  if (result != made) {
    RAW_SYSCALL(SYS_close, made);
  }
  return result;
}

// All of them, or none is left open.
static long renumber_all(int* numbers, size_t count) {
  long error = 0;
  for (size_t i = 0; i < count; ++i) {
    numbers[i] = (int)renumber(numbers[i]);
    error = MIN(error, numbers[i]);
  }
  for (size_t i = 0; i < count && error != 0; ++i) {
    if (numbers[i] >= 0) {
      close_one(numbers[i]);
    }
  }
  return error;
}

// The descriptors in a control message.
static size_t count_rights(const struct cmsghdr* header) {
  const bool has_rights =
      header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS && header->cmsg_len >= CMSG_LEN(0);
  return has_rights ? (header->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
}

static long check_sent(struct msghdr* message) {
  for (struct cmsghdr* header = CMSG_FIRSTHDR(message); header != NULL; header = CMSG_NXTHDR(message, header)) {
    const int* numbers = (const int*)CMSG_DATA(header);
    for (size_t i = 0; i < count_rights(header); ++i) {
      const bool is_plain = !is_checked_number(numbers[i]) && !cheri_jni_is_stream_number(numbers[i]);
      const long error = is_plain ? 0 : ASK_SUPERVISOR(CHERI_JNI_CHECK_NUMBER_TO_SEND, numbers[i]);
      if (error != 0) {
        return error;
      }
    }
  }
  return 0;
}

// As in the kernel, a message whose descriptors find no room arrives without them.
static void renumber_received(struct msghdr* message) {
  for (struct cmsghdr* header = CMSG_FIRSTHDR(message); header != NULL; header = CMSG_NXTHDR(message, header)) {
    if (renumber_all((int*)CMSG_DATA(header), count_rights(header)) != 0) {
      message->msg_flags |= MSG_CTRUNC;
      message->msg_controllen = (size_t)((char*)header - (char*)message->msg_control);
    }
  }
}

static long emulate_message_call(int call, ucontext_t* context, long (*make_call)(int, ucontext_t*)) {
  // A struct mmsghdr starts with its struct msghdr.
  struct mmsghdr* messages = (struct mmsghdr*)syscall_argument(context, 1);
  const unsigned sent =
      call == SYS_sendmmsg ? MIN((unsigned)syscall_argument(context, 2), IOV_MAX) : call == SYS_sendmsg;
  for (unsigned i = 0; messages != NULL && i < sent; ++i) {
    const long error = check_sent(&messages[i].msg_hdr);
    if (error != 0) {
      return error;
    }
  }
  const long result = make_call(call, context);
  const long received = call == SYS_recvmmsg ? result : call == SYS_recvmsg && result >= 0;
  for (long i = 0; messages != NULL && i < received; ++i) {
    renumber_received(&messages[i].msg_hdr);
  }
  return result;
}

long emulate_with_descriptors(int number, ucontext_t* context, long (*make_call)(int, ucontext_t*)) {
  if (!is_numbering) {
    return make_call(number, context);
  }
  long result = check_arguments(number, context);
  if (result != 0) {
    return result;
  }
  const int first = (int)syscall_argument(context, 0);
  const int second = (int)syscall_argument(context, 1);
  const int third = (int)syscall_argument(context, 2);
  switch (number) {
    case SYS_close:
      return close_one(first);
    case SYS_close_range:
      return close_many((unsigned)first, (unsigned)second, (unsigned)third);
    case SYS_dup:
      return duplicate(first, 0, 0);
    case SYS_dup2:
      if (first == second) {
        return ASK_SUPERVISOR(CHERI_JNI_CHECK_NUMBER, first) == 0 ? first : -EBADF;
      }
      return duplicate_onto(first, second, 0);
    case SYS_dup3:
      return duplicate_onto(first, second, third);
    case SYS_fcntl:
      if (second == F_DUPFD || second == F_DUPFD_CLOEXEC) {
        return duplicate(first, third, second == F_DUPFD ? 0 : O_CLOEXEC);
      }
      return make_call(number, context);
    case SYS_pipe:
    case SYS_pipe2:
    case SYS_socketpair:
      result = make_call(number, context);
      return result != 0 ? result : renumber_all((int*)syscall_argument(context, number == SYS_socketpair ? 3 : 0), 2);
    case SYS_signalfd4:
      result = make_call(number, context);
      return first == -1 ? renumber(result) : result;
    case SYS_accept:
    case SYS_accept4:
    case SYS_epoll_create:
    case SYS_epoll_create1:
    case SYS_eventfd2:
    case SYS_socket:
    case SYS_timerfd_create:
      return renumber(make_call(number, context));
    case SYS_recvmmsg:
    case SYS_recvmsg:
    case SYS_sendmmsg:
    case SYS_sendmsg:
      return emulate_message_call(number, context, make_call);
    default:
      result = make_call(number, context);
      if (result == -EBADF) {
        explain_bad_number(number == SYS_mmap ? (int)syscall_argument(context, 4) : first);
      }
      return result;
  }
}

// The places of the filter's parts, which jumps name.
enum {
  CHECK_COMMAND = 1 + COUNT(using_calls) + COUNT(changing_calls) + 3,
  CHECK_THIRD = CHECK_COMMAND + 3,
  CHECK_FIRST = CHECK_THIRD + 3,
  CHECK_CALLER = CHECK_FIRST + 3,
  ALLOW = CHECK_CALLER + 4,
};

bool trap_descriptor_calls(void) {
  struct sock_filter instructions[ALLOW + 2];
  struct sock_fprog program = {0, instructions};
  add_load(&program, offsetof(struct seccomp_data, nr));
  for (size_t i = 0; i < COUNT(using_calls); ++i) {
    add_jump(&program, BPF_JEQ, (uint64_t)using_calls[i], CHECK_FIRST, NEXT);
  }
  for (size_t i = 0; i < COUNT(changing_calls); ++i) {
    add_jump(&program, BPF_JEQ, (uint64_t)changing_calls[i], CHECK_CALLER, NEXT);
  }
  add_jump(&program, BPF_JEQ, SYS_epoll_ctl, CHECK_THIRD, NEXT);
  add_jump(&program, BPF_JEQ, SYS_copy_file_range, CHECK_THIRD, NEXT);
  add_jump(&program, BPF_JEQ, SYS_fcntl, CHECK_COMMAND, ALLOW);

  add_load(&program, offsetof(struct seccomp_data, args[1]));
  add_jump(&program, BPF_JEQ, F_DUPFD, CHECK_CALLER, NEXT);
  add_jump(&program, BPF_JEQ, F_DUPFD_CLOEXEC, CHECK_CALLER, CHECK_FIRST);

  add_load(&program, offsetof(struct seccomp_data, args[2]));
  add_jump(&program, BPF_JGE, CHERI_JNI_FIRST_UNCHECKED_NUMBER, CHECK_FIRST, NEXT);
  add_jump(&program, BPF_JGT, STDERR_FILENO, CHECK_CALLER, CHECK_FIRST);

  add_load(&program, offsetof(struct seccomp_data, args[0]));
  add_jump(&program, BPF_JGE, CHERI_JNI_FIRST_UNCHECKED_NUMBER, ALLOW, NEXT);
  add_jump(&program, BPF_JGT, STDERR_FILENO, CHECK_CALLER, ALLOW);
  return install_trap_filter(&program);
}
