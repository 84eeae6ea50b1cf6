#include "sandbox-classes/process-guest/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "libcheri-jni/abi/process_descriptors.h"
#include "sandbox-classes/binary-guest/x86_64/calls.h"
#include "sandbox-classes/binary-guest/x86_64/context.h"
#include "sandbox-classes/process-guest/direct_calls.h"
#include "sandbox-classes/process-guest/trap_filter.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define ASK_SUPERVISOR(...) RAW_SYSCALL(SYS_ioctl, -1, __VA_ARGS__)

// The process may make these itself. The first argument is a descriptor.
// clang-format off
static const int using_calls[] = {
    SYS_pread64, SYS_pwrite64, SYS_read, SYS_write, SYS_lseek, SYS_fstat, SYS_recvfrom, SYS_sendto, SYS_fcntl, SYS_fsync,
    SYS_fdatasync, SYS_ftruncate, SYS_fallocate, SYS_fadvise64, SYS_flock, SYS_fstatfs, SYS_getdents64, SYS_ioctl,
    SYS_readahead, SYS_sync_file_range, SYS_readv, SYS_writev, SYS_preadv, SYS_pwritev, SYS_preadv2, SYS_pwritev2,
    SYS_getpeername, SYS_getsockname, SYS_getsockopt, SYS_setsockopt, SYS_shutdown};

// Each has a case of its own below.
static const int other_calls[] = {
    SYS_accept, SYS_accept4, SYS_close, SYS_close_range, SYS_copy_file_range, SYS_dup2, SYS_dup3, SYS_epoll_ctl,
    SYS_poll, SYS_ppoll, SYS_pselect6, SYS_recvmmsg, SYS_recvmsg, SYS_select, SYS_sendmsg};
// clang-format on

static bool is_sharing;

void start_sharing_descriptors(void) { is_sharing = true; }

// What this process has there need not be what the library means.
static bool is_low(int number) { return number >= 0 && number < CHERI_JNI_FIRST_LIBRARY_NUMBER; }

static uint64_t for_supervisor(int number) { return CHERI_JNI_FOR_SUPERVISOR | (uint32_t)number; }
static int integer(const ucontext_t* context, int index) { return (int)syscall_argument(context, index); }
static bool has_copy(int number) { return !is_low(number) && RAW_SYSCALL(SYS_fcntl, number, F_GETFD) >= 0; }

static long call_with_argument(int call, ucontext_t* context, call_maker* make_call, int index, uint64_t value) {
  const uint64_t original = syscall_argument(context, index);
  set_syscall_argument(context, index, value);
  const long result = make_call(call, context);
  set_syscall_argument(context, index, original);
  return result;
}

static long call_supervisor(int call, ucontext_t* context, call_maker* make_call) {
  const int index = call == SYS_poll || call == SYS_ppoll ? 1 : 0;
  return call_with_argument(call, context, make_call, index, for_supervisor(integer(context, index)));
}

static long call_either(int call, ucontext_t* context, call_maker* make_call, bool needs_supervisor) {
  const long result = needs_supervisor ? -EBADF : make_call(call, context);
  return result == -EBADF ? call_supervisor(call, context, make_call) : result;
}

// At 0 to 2 the supervisor puts /dev/null.
static void close_copy(int number) {
  if (number <= STDERR_FILENO || !is_low(number)) {
    RAW_SYSCALL(SYS_close, number);
  }
}

// The copy goes first: the number may be given out again once the supervisor has closed it.
long close_descriptor(int number) {
  if (!is_sharing || number < 0) {
    return RAW_SYSCALL(SYS_close, number);
  }
  close_copy(number);
  return RAW_SYSCALL(SYS_close, for_supervisor(number));
}

static long close_many(unsigned first, unsigned last, unsigned flags) {
  if (first > last || (flags & ~(CLOSE_RANGE_CLOEXEC | CLOSE_RANGE_UNSHARE)) != 0) {
    return -EINVAL;
  }
  flags &= CLOSE_RANGE_CLOEXEC;  // The supervisor keeps one table for all threads.
  unsigned number = first;
  for (; number <= last && (number & CHERI_JNI_FIRST_LIBRARY_NUMBER) == 0; ++number) {  // The filter asks for that bit.
    if (flags == 0) {
      close_copy((int)number);
    }
  }
  if (number <= last) {
    RAW_SYSCALL(SYS_close_range, number, last, flags);
  }
  return RAW_SYSCALL(SYS_close_range, for_supervisor((int)first), last, flags);
}

// The host asks with SIGILL to close what Java has closed.
bool is_signal_for_engine(const siginfo_t* information) {
  if (information->si_signo != SIGILL || information->si_code != SI_QUEUE ||
      information->si_int != CHERI_JNI_NEXT_TO_CLOSE) {
    return false;
  }
  for (long number = -1; (number = ASK_SUPERVISOR(CHERI_JNI_NEXT_TO_CLOSE, number)) >= 0;) {
    close_copy((int)number);
  }
  return true;
}

static long duplicate_onto(int call, ucontext_t* context, call_maker* make_call) {
  const long number = make_call(call, context);
  if (number >= 0 && !has_copy(integer(context, 0)) && ASK_SUPERVISOR(CHERI_JNI_HAS_COPY, number) == 0) {
    close_copy((int)number);
  }
  return number;
}

// A mapping that cannot be written takes only the right to read, even if Java has the file open for more.
static long map_file(ucontext_t* context, call_maker* make_call) {
  const int file = integer(context, 4);
  if ((integer(context, 3) & MAP_ANONYMOUS) != 0 || file < 0 || has_copy(file)) {
    return make_call(SYS_mmap, context);
  }
  const bool writes = (integer(context, 3) & MAP_SHARED) != 0 && (integer(context, 2) & PROT_WRITE) != 0;
  const long copy = ASK_SUPERVISOR(CHERI_JNI_COPY_TO_MAP, file, writes);
  if (copy < 0) {
    return copy;
  }
  const long result = call_with_argument(SYS_mmap, context, make_call, 4, (uint64_t)copy);
  close_descriptor((int)copy);
  return result;
}

static long emulate_poll(int call, ucontext_t* context, call_maker* make_call) {
  const struct pollfd* entries = (const struct pollfd*)syscall_argument(context, 0);
  const unsigned count = entries == NULL ? 0 : (unsigned)integer(context, 1);
  bool needs_supervisor = false;
  for (unsigned i = 0; i < count; ++i) {
    needs_supervisor |= is_low(entries[i].fd);
  }
  const long result = needs_supervisor ? 0 : make_call(call, context);
  for (unsigned i = 0; i < count && result > 0; ++i) {
    needs_supervisor |= (entries[i].revents & POLLNVAL) != 0;
  }
  return needs_supervisor ? call_supervisor(call, context, make_call) : result;
}

// The kernel passes over numbers beyond its table, so the highest is looked at first.
static long emulate_select(int call, ucontext_t* context, call_maker* make_call) {
  bool has_low = false;
  int highest = -1;
  for (int index = 1; index <= 3; ++index) {
    const uint8_t* bits = (const uint8_t*)syscall_argument(context, index);
    for (int number = 0; bits != NULL && number < integer(context, 0); ++number) {
      if ((bits[number / 8] >> number % 8 & 1) != 0) {
        has_low |= is_low(number);
        highest = MAX(highest, number);
      }
    }
  }
  return call_either(call, context, make_call, has_low || (highest >= 0 && !has_copy(highest)));
}

static bool read_option(int socket, int name, void* value, socklen_t size) {
  return !is_low(socket) && RAW_SYSCALL(SYS_getsockopt, socket, SOL_SOCKET, name, value, &size) == 0;
}

static bool has_option(int socket, int name, int wanted) {
  int value = 0;
  return read_option(socket, name, &value, sizeof value) && value == wanted;
}

static bool has_handler_that_interrupts(void) {
  struct sigaction action;
  for (int signal = 1; signal < NSIG; ++signal) {
    if (sigaction(signal, NULL, &action) == 0 && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
        (action.sa_flags & SA_RESTART) == 0 && signal != SIGILL && signal != SIGSYS) {
      return true;
    }
  }
  return false;
}

// A wait in the supervisor would hold a thread of the JVM, and no signal would end it. So it is done here first.
static long call_supervisor_when_readable(int call, ucontext_t* context, call_maker* make_call, bool may_wait) {
  struct pollfd entry = {integer(context, 0), POLLIN, 0};
  struct timeval limit = {0};
  if (may_wait && read_option(entry.fd, SO_RCVTIMEO, &limit, sizeof limit) &&
      (RAW_SYSCALL(SYS_fcntl, entry.fd, F_GETFL) & O_NONBLOCK) == 0) {
    struct timespec left = {limit.tv_sec, limit.tv_usec * 1000};
    const bool is_limited = limit.tv_sec != 0 || limit.tv_usec != 0;
    long ready = 0;
    do {
      ready = RAW_SYSCALL(SYS_ppoll, &entry, 1, is_limited ? &left : NULL, &context->uc_sigmask, sizeof(uint64_t));
    } while (ready == -EINTR && !is_limited && !has_handler_that_interrupts());
    if (ready <= 0) {
      return ready == 0 ? -EAGAIN : ready;
    }
  }
  return call_supervisor(call, context, make_call);
}

// Descriptors that arrive must go by way of the supervisor, to have a number in the JVM.
static long receive_messages(int call, ucontext_t* context, call_maker* make_call) {
  // A struct mmsghdr starts with its struct msghdr.
  const struct msghdr* first = (const struct msghdr*)syscall_argument(context, 1);
  const int socket = integer(context, 0);
  const int flags = integer(context, call == SYS_recvmsg ? 2 : 3);
  if ((call == SYS_recvmmsg || (first != NULL && first->msg_controllen != 0)) &&
      has_option(socket, SO_DOMAIN, AF_UNIX)) {
    return call_supervisor_when_readable(call, context, make_call, (flags & (MSG_DONTWAIT | MSG_OOB)) == 0);
  }
  return call_either(call, context, make_call, is_low(socket));
}

// The filter cannot see whether a message has an address. One that is only data goes as a call that it can judge.
static long send_message(ucontext_t* context, call_maker* make_call) {
  const struct msghdr* message = (const struct msghdr*)syscall_argument(context, 1);
  const int flags = integer(context, 2);
  if (message == NULL || (message->msg_name != NULL && message->msg_namelen != 0) || message->msg_controllen != 0 ||
      message->msg_iovlen == 0 || (message->msg_iovlen > 1 && (flags & ~MSG_NOSIGNAL) != 0) ||
      !read_option(integer(context, 0), SO_TYPE, &(int){0}, sizeof(int))) {
    return call_supervisor(SYS_sendmsg, context, make_call);
  }
  ucontext_t other = *context;
  const bool is_single = message->msg_iovlen == 1;
  set_syscall_argument(&other, 1, (uint64_t)(is_single ? message->msg_iov->iov_base : message->msg_iov));
  set_syscall_argument(&other, 2, is_single ? message->msg_iov->iov_len : message->msg_iovlen);
  set_syscall_argument(&other, 3, (uint32_t)flags);
  set_syscall_argument(&other, 4, 0);
  set_syscall_argument(&other, 5, 0);
  return make_call(is_single ? SYS_sendto : SYS_writev, &other);
}

long emulate_with_descriptors(int number, ucontext_t* context, call_maker* make_call) {
  if (!is_sharing) {
    return make_call(number, context);
  }
  const int first = integer(context, 0);
  switch (number) {
    case SYS_accept:
    case SYS_accept4:
      return call_supervisor_when_readable(number, context, make_call, has_option(first, SO_ACCEPTCONN, 1));
    case SYS_close:
      return close_descriptor(first);
    case SYS_close_range:
      return close_many((unsigned)first, (unsigned)integer(context, 1), (unsigned)integer(context, 2));
    case SYS_copy_file_range:
    case SYS_epoll_ctl:
      return call_either(number, context, make_call, is_low(first) || is_low(integer(context, 2)));
    case SYS_dup2:
    case SYS_dup3:
      return duplicate_onto(number, context, make_call);
    case SYS_mmap:
      return map_file(context, make_call);
    case SYS_poll:
    case SYS_ppoll:
      return emulate_poll(number, context, make_call);
    case SYS_pselect6:
    case SYS_select:
      return emulate_select(number, context, make_call);
    case SYS_recvmmsg:
    case SYS_recvmsg:
      return receive_messages(number, context, make_call);
    case SYS_sendmsg:
      return send_message(context, make_call);
    default:
      for (size_t i = 0; i < COUNT(using_calls) && first >= 0; ++i) {
        if (number == using_calls[i]) {
          return call_either(number, context, make_call, is_low(first));
        }
      }
      return make_call(number, context);
  }
}

// The places of the filter's parts, which jumps name.
enum {
  CHECK_MARK = 1 + COUNT(using_calls) + COUNT(other_calls),
  CHECK_CALLER = CHECK_MARK + 2,
  ALLOW = CHECK_CALLER + 4,
};

bool trap_descriptor_calls(void) {
  struct sock_filter instructions[ALLOW + 2];
  struct sock_fprog program = {0, instructions};
  add_load(&program, offsetof(struct seccomp_data, nr));
  for (size_t i = 0; i < COUNT(using_calls); ++i) {
    add_jump(&program, BPF_JEQ, (uint64_t)using_calls[i], CHECK_MARK, NEXT);
  }
  for (size_t i = 0; i < COUNT(other_calls); ++i) {
    add_jump(&program, BPF_JEQ, (uint64_t)other_calls[i], CHECK_CALLER, i + 1 < COUNT(other_calls) ? NEXT : ALLOW);
  }
  add_load(&program, offsetof(struct seccomp_data, args[0]) + 4);
  add_jump(&program, BPF_JEQ, DIRECT_CALL_MARK, ALLOW, CHECK_CALLER);
  return install_trap_filter(&program);
}
