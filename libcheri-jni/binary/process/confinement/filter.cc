#include "libcheri-jni/binary/process/confinement/filter.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/futex.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cstdlib>

#include "libcheri-jni/abi/process_descriptors.h"
#include "libcheri-jni/arch/system_calls.h"
#include "libcheri-jni/binary/process/confinement/enter.h"
#include "libcheri-jni/binary/process/confinement/filter_builder.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/io/socket_options.h"

namespace cheri_jni::confinement {
namespace {

constexpr int kIoPriorityOfThread = 1;  // IOPRIO_WHO_PROCESS, whose header is not valid C++.

void add_memory_rules(FilterBuilder& filter) {
  // These act on the process's own address space. Executable memory is allowed, for generated code.
  filter.allow({SYS_brk, SYS_madvise, SYS_membarrier, SYS_mincore, SYS_mprotect, SYS_mremap, SYS_msync, SYS_munlock,
                SYS_munlockall, SYS_munmap, SYS_pkey_alloc, SYS_pkey_free, SYS_pkey_mprotect});
  // Pages that are both shared and anonymous would escape the memory limit.
  filter.allow_if(SYS_mmap, {lacks(3, MAP_SHARED)});
  filter.allow_if(SYS_mmap, {bits_are(3, MAP_SHARED | MAP_ANONYMOUS, MAP_SHARED)});
}

void add_thread_rules(FilterBuilder& filter) {
  // A thread's own life and state. clone goes to the supervisor, which counts threads.
  filter.allow({SYS_exit, SYS_exit_group, SYS_gettid, SYS_restart_syscall, SYS_rseq, SYS_sched_yield,
                SYS_set_robust_list, SYS_set_tid_address});
  // clone3 keeps its flags in memory, where a filter cannot see them. ENOSYS makes glibc fall back to clone.
  filter.fail({SYS_clone3}, ENOSYS);
  // Threads of the JVM wait on shared words. They may be woken, but not moved to another word or lent a priority.
  filter.allow_if(SYS_futex, {bits_are(1, FUTEX_PRIVATE_FLAG, FUTEX_PRIVATE_FLAG)});
  for (const unsigned operation : {FUTEX_WAIT, FUTEX_WAKE, FUTEX_WAIT_BITSET, FUTEX_WAKE_BITSET}) {
    filter.allow_if(SYS_futex, {bits_are(1, UINT32_MAX & ~FUTEX_CLOCK_REALTIME, operation)});
  }
  // Zero names the calling thread. Any other number could be a thread of the JVM.
  for (const int call : {SYS_sched_setaffinity, SYS_sched_setparam, SYS_sched_setscheduler}) {
    filter.allow_if(call, {equals(0, 0)});
  }
  filter.allow_if(SYS_setpriority, {equals(0, PRIO_PROCESS), equals(1, 0)});
  filter.allow_if(SYS_ioprio_set, {equals(0, kIoPriorityOfThread), equals(1, 0)});
  // The C library reads this limit, which is as the JVM's. The supervisor reports the JVM's others.
  filter.allow_if(SYS_prlimit64, {equals(0, 0), equals(1, RLIMIT_STACK), is_null(2)});
  // Not PR_SET_PDEATHSIG or PR_SET_DUMPABLE: the process must die with its parent, and stay open to its supervisor.
  filter.allow_values(SYS_prctl, 0,
                      {PR_CAPBSET_READ, PR_GET_DUMPABLE, PR_GET_NAME, PR_GET_NO_NEW_PRIVS, PR_GET_TIMERSLACK,
                       PR_SET_NAME, PR_SET_TIMERSLACK, PR_SET_VMA});
}

void add_signal_rules(FilterBuilder& filter) {
  // Handlers, masks and timers reach the process itself only.
  filter.allow({SYS_getitimer, SYS_rt_sigaction, SYS_rt_sigpending, SYS_rt_sigprocmask, SYS_rt_sigreturn,
                SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_setitimer, SYS_sigaltstack, SYS_timer_create,
                SYS_timer_delete, SYS_timer_getoverrun, SYS_timer_gettime, SYS_timer_settime});
  filter.allow_if(SYS_signalfd4, {lacks(0, 1U << 31)});  // The supervisor makes new ones.
  // Landlock confines signals only from ABI 6.
  for (const int call : {SYS_kill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo, SYS_tgkill}) {
    filter.allow_if(call, {equals(0, CHERI_JNI_OWN_PROCESS)});
  }
}

void add_fact_rules(FilterBuilder& filter) {
  // Clocks, sleep and random bytes.
  filter.allow(
      {SYS_clock_getres, SYS_clock_gettime, SYS_clock_nanosleep, SYS_getrandom, SYS_gettimeofday, SYS_nanosleep});
  // What the C library and allocators ask about the machine and the process. They change nothing.
  filter.allow({SYS_getcpu, SYS_getegid, SYS_geteuid, SYS_getgid, SYS_getgroups, SYS_getpriority, SYS_getresgid,
                SYS_getresuid, SYS_getrusage, SYS_getuid, SYS_sched_get_priority_max, SYS_sched_get_priority_min,
                SYS_sched_getaffinity, SYS_sched_getparam, SYS_sched_getscheduler, SYS_sysinfo, SYS_times, SYS_uname});
}

// Unless the guest's runtime asks for the supervisor.
constexpr Condition kIsDirect = lacks(0, CHERI_JNI_FOR_SUPERVISOR);

void add_closing_rules(FilterBuilder& filter) {
  // The sockets that sendmsg may use cannot be closed, and dup is the supervisor's, so no other ever has their numbers.
  static_assert(CHERI_JNI_FIRST_SENDING_SOCKET == 6 && CHERI_JNI_FIRST_LIBRARY_NUMBER == 16);
  filter.allow_values(SYS_close, 0, {3, 4, 5});
  for (std::uint64_t bit = 8; bit <= INT32_MAX; bit *= 2) {
    filter.allow_if(SYS_close, {bits_are(0, CHERI_JNI_FOR_SUPERVISOR | bit, bit)});
  }
  filter.allow_if(SYS_close_range, {bits_are(0, CHERI_JNI_FOR_SUPERVISOR | 16, 16), lacks(2, CLOSE_RANGE_UNSHARE)});
  filter.allow_if(SYS_sendmsg,
                  {bits_are(0, CHERI_JNI_FOR_SUPERVISOR | (UINT32_MAX - 1), CHERI_JNI_FIRST_SENDING_SOCKET)});
}

void add_descriptor_rules(FilterBuilder& filter) {
  for (const int call : kDirectDescriptorCalls) {
    filter.allow_if(call, {kIsDirect});
  }
  // Waiting, and calls that also name a second descriptor. Not splice or sendfile, which sleep holding a pipe's lock.
  filter.allow({SYS_epoll_pwait, SYS_epoll_pwait2, SYS_timerfd_gettime, SYS_timerfd_settime});
  for (const int call : {SYS_copy_file_range, SYS_epoll_ctl, SYS_pselect6, arch::kOlderSelect}) {
    filter.allow_if(call, {kIsDirect});
  }
  for (const int call : {SYS_ppoll, arch::kOlderPoll}) {
    filter.allow_if(call, {lacks(1, CHERI_JNI_FOR_SUPERVISOR)});
  }
  // Not F_SETOWN, F_SETLEASE, F_NOTIFY or O_ASYNC, which signal or stall other processes.
  for (const unsigned command : {F_GETFD, F_GETFL, F_GETLK, F_GETPIPE_SZ, F_GET_SEALS, F_OFD_GETLK, F_OFD_SETLK,
                                 F_OFD_SETLKW, F_SETFD, F_SETLK, F_SETLKW}) {
    filter.allow_if(SYS_fcntl, {kIsDirect, equals(1, command)});
  }
  filter.allow_if(SYS_fcntl, {kIsDirect, equals(1, F_SETFL), lacks(2, O_ASYNC)});
  // Other requests can type into a terminal, or change a file that is open only for reading.
  for (const unsigned request : {FIOCLEX, FIONBIO, FIONCLEX, FIONREAD, TCGETS}) {
    filter.allow_if(SYS_ioctl, {kIsDirect, equals(1, request)});
  }
}

// The supervisor makes each socket, and sees each address. One in a message is in memory, where a filter cannot see it.
void add_socket_rules(FilterBuilder& filter) {
  filter.allow_if(SYS_sendto, {kIsDirect, lacks(3, MSG_FASTOPEN), is_null(4)});
  // Descriptors that arrive this way have no number in the JVM, so the guest's runtime asks the supervisor for those.
  for (const int call : {SYS_recvmmsg, SYS_recvmsg}) {
    filter.allow_if(call, {kIsDirect});
  }
  for (const system_calls::SocketOption& option : system_calls::kSocketOptions) {
    filter.allow_if(SYS_setsockopt, {kIsDirect, equals(1, option.level), equals(2, option.name)});
  }
  // Later options of this level give descriptors.
  filter.allow_if(SYS_getsockopt, {kIsDirect, equals(1, SOL_SOCKET), lacks(2, UINT32_MAX & ~63U)});
  for (const unsigned level : {IPPROTO_IP, IPPROTO_IPV6, IPPROTO_TCP, IPPROTO_UDP}) {
    filter.allow_if(SYS_getsockopt, {kIsDirect, equals(1, level)});
  }
}

std::vector<sock_filter> build_filter() {
  FilterBuilder filter;
  add_memory_rules(filter);
  add_thread_rules(filter);
  add_signal_rules(filter);
  add_fact_rules(filter);
  add_closing_rules(filter);
  add_descriptor_rules(filter);
  add_socket_rules(filter);
  for (const int call : arch::kOlderHarmlessCalls) {
    filter.allow({call});
  }
  return filter.compile();
}

}  // namespace

const std::vector<sock_filter>& filter_program() {
  static const auto& program = *new std::vector(build_filter());  // Sandboxes may still start while the JVM exits.
  return program;
}

}  // namespace cheri_jni::confinement
