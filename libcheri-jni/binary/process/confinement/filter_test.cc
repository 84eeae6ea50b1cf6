// What a confined process can do to itself, and cannot do to the process that supervises it, which here is the test.
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include <filesystem>

#include "libcheri-jni/abi/process_descriptors.h"
#include "libcheri-jni/binary/process/confinement/supervisor.h"
#include "libcheri-jni/binary/process/confinement/testing/confined_guest.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::confinement {
namespace {

using testing::HasSubstr;

class Filter : public ConfinedTest {
 protected:
  Filter() { authority_.learning = true; }  // Even so.
};

TEST_F(Filter, ThreadsSignalHandlersAndGeneratedCodeWork) {
  EXPECT_EQ(call(TEST_GUEST_THREADS, 4), 4);
  EXPECT_EQ(call(TEST_GUEST_CATCH_SIGNAL), SIGUSR1);
  EXPECT_EQ(call(TEST_GUEST_GENERATE, 42), 42);
  EXPECT_THAT(authority_.take_ungranted(), testing::IsEmpty());
}

TEST_F(Filter, ThreadsAreLimited) {
  EXPECT_THAT(call(TEST_GUEST_THREADS, kMostThreads + 10), testing::AllOf(testing::Gt(0), testing::Lt(kMostThreads)));
  EXPECT_EQ(call(SYS_getpid), getpid());
}

TEST_F(Filter, NoPrivilegeIsLeft) {
  const std::string status = sandbox_reads("/proc/self/status");
  EXPECT_THAT(status, HasSubstr("CapPrm:\t0000000000000000\nCapEff:\t0000000000000000"));
  EXPECT_THAT(status, HasSubstr("NoNewPrivs:\t1"));
  EXPECT_EQ(call(SYS_prctl, PR_SET_PDEATHSIG, 0), -EPERM);
  EXPECT_EQ(call(SYS_prctl, PR_SET_DUMPABLE, 0), -EPERM);
  EXPECT_EQ(call(SYS_prctl, PR_SET_NAME, "renamed"), 0);
  EXPECT_EQ(call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, 0), -ENOSYS);
  EXPECT_EQ(call(SYS_setsid), -ENOSYS);
  EXPECT_EQ(call(SYS_io_uring_setup, 1, 0), -ENOSYS);
}

TEST_F(Filter, NoProcessStarts) {
  EXPECT_EQ(call(SYS_fork), -EPERM);
  EXPECT_EQ(call(SYS_vfork), -EPERM);
  EXPECT_EQ(call(SYS_clone, SIGCHLD), -EPERM);
  EXPECT_EQ(call(SYS_clone, CLONE_VM | CLONE_SIGHAND | CLONE_THREAD), -EPERM);
  EXPECT_EQ(call(SYS_clone3, 0, 0), -ENOSYS);
  EXPECT_EQ(call(SYS_execve, "/bin/true", 0, 0), -EPERM);
  EXPECT_EQ(call(SYS_unshare, CLONE_NEWUSER), -ENOSYS);
  EXPECT_EQ(call(SYS_getpid), getpid());
}

// A signal that arrived would kill this test.
TEST_F(Filter, SignalsReachOnlyTheSandbox) {
  const Word disguised = Word{1} << 32 | static_cast<Word>(getpid());
  EXPECT_EQ(call(SYS_kill, getpid(), SIGUSR2), -EPERM);
  EXPECT_EQ(call(SYS_kill, disguised, SIGUSR2), -EPERM);
  EXPECT_EQ(call(SYS_kill, 0, 0), -EPERM);
  EXPECT_EQ(call(SYS_tgkill, getpid(), getpid(), SIGUSR2), -EPERM);
  EXPECT_EQ(call(SYS_tgkill, guest().process(), getpid(), SIGUSR2), -ESRCH);
  EXPECT_EQ(call(SYS_tkill, getpid(), SIGUSR2), -ENOSYS);
  EXPECT_EQ(call(SYS_pidfd_open, getpid(), 0), -ENOSYS);
  const auto socket = call(SYS_socket, AF_INET, SOCK_STREAM, 0);
  EXPECT_EQ(call(SYS_fcntl, socket, F_SETOWN, getpid()), -EPERM);
  EXPECT_EQ(call(SYS_fcntl, socket, F_SETFL, O_ASYNC), -EPERM);
  EXPECT_EQ(call(SYS_ioctl, socket, 0x8901 /* FIOSETOWN */, 0), -ENOTTY);
  EXPECT_EQ(call(SYS_kill, guest().process(), 0), 0);
}

TEST_F(Filter, TheJvmCannotBeTracedOrRead) {
  EXPECT_EQ(call(SYS_ptrace, PTRACE_SEIZE, getpid(), 0, 0), -ENOSYS);
  EXPECT_EQ(call(SYS_process_vm_readv, getpid(), 0, 0, 0, 0, 0), -ENOSYS);
  EXPECT_EQ(call(SYS_process_vm_writev, getpid(), 0, 0, 0, 0, 0), -ENOSYS);
  EXPECT_EQ(call(SYS_perf_event_open, 0, getpid(), -1, -1, 0), -ENOSYS);
}

TEST_F(Filter, TheJvmsLimitsAndPriorityStay) {
  rlimit before{};
  rlimit after{};
  rlimit lowered{10, 10};
  Word first_processor = 1;
  getrlimit(RLIMIT_NOFILE, &before);
  EXPECT_EQ(call(SYS_prlimit64, getpid(), RLIMIT_NOFILE, &lowered, 0), -EPERM);
  EXPECT_EQ(call(SYS_setpriority, PRIO_PROCESS, getpid(), 19), -EPERM);
  EXPECT_EQ(call(SYS_sched_setaffinity, getpid(), sizeof first_processor, &first_processor), -EPERM);
  getrlimit(RLIMIT_NOFILE, &after);
  EXPECT_EQ(after.rlim_cur, before.rlim_cur);

  EXPECT_EQ(call(SYS_prlimit64, 0, RLIMIT_CORE, &lowered, 0), -EPERM);
  EXPECT_EQ(prlimit(guest().process(), RLIMIT_CORE, nullptr, &after), 0);
  EXPECT_LE(after.rlim_max, 1U);
  EXPECT_EQ(call(SYS_setpriority, PRIO_PROCESS, 0, 19), 0);
}

TEST_F(Filter, TheJvmKeepsAReserveOfThreadsAndSignals) {
  for (const int resource : {RLIMIT_NPROC, RLIMIT_SIGPENDING}) {
    rlimit own{};
    rlimit confined{};
    getrlimit(resource, &own);
    EXPECT_EQ(call(SYS_prlimit64, 0, resource, &own, 0), 0);
    EXPECT_EQ(prlimit(guest().process(), static_cast<__rlimit_resource>(resource), nullptr, &confined), 0);
    EXPECT_TRUE(confined.rlim_cur < own.rlim_cur || own.rlim_cur == RLIM_INFINITY) << resource;
  }
}

TEST_F(Filter, SharedWordsCanOnlyBeWaitedOnAndWoken) {
  int word = 0;
  EXPECT_EQ(call(SYS_futex, &word, FUTEX_WAKE, 1), 0);
  EXPECT_EQ(call(SYS_futex, &word, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 1, 0, 0, -1), -EAGAIN);
  EXPECT_EQ(call(SYS_futex, &word, FUTEX_REQUEUE_PRIVATE, 1, 1, &word), 0);
  for (const int operation : {FUTEX_REQUEUE, FUTEX_CMP_REQUEUE, FUTEX_WAKE_OP, FUTEX_TRYLOCK_PI}) {
    EXPECT_EQ(call(SYS_futex, &word, operation, 1, 1, &word), -EPERM) << operation;
  }
}

TEST_F(Filter, OnlyFilesCanBeMappedShared) {
  EXPECT_EQ(call(SYS_mmap, 0, 4096, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0), -EPERM);
  EXPECT_EQ(call(SYS_mmap, 0, 4096, PROT_READ, MAP_SHARED_VALIDATE | MAP_ANONYMOUS, -1, 0), -EPERM);
  const auto file = call(SYS_open, at("in/file"), O_RDONLY);
  EXPECT_EQ(call(SYS_mmap, 0, 4096, PROT_WRITE, MAP_SHARED, file, 0), -EACCES);
  const auto mapped = call(SYS_mmap, 0, 4096, PROT_READ, MAP_SHARED, file, 0);
  ASSERT_GT(mapped, 0);
  EXPECT_EQ(call(SYS_getcwd, mapped, 4096), -EFAULT) << "The supervisor must not write there for it either.";
  EXPECT_EQ(contents("in/file"), "public");
}

// The address in a message is checked only by the supervisor.
TEST_F(Filter, NoOtherSocketGetsANumberThatMaySendMessages) {
  const auto socket = call(SYS_socket, AF_INET, SOCK_DGRAM, 0);
  for (const Word number : {CHERI_JNI_FIRST_SENDING_SOCKET + 0, CHERI_JNI_FIRST_SENDING_SOCKET + 1}) {
    for (const Word disguised : {number, number | Word{1} << 32}) {
      call(TEST_GUEST_WITHOUT_RUNTIME, SYS_close, disguised);
      call(TEST_GUEST_WITHOUT_RUNTIME, SYS_close_range, disguised, number, 0);
      EXPECT_EQ(call(TEST_GUEST_WITHOUT_RUNTIME, SYS_dup2, socket, disguised), -EBADF);
    }
    EXPECT_EQ(std::filesystem::read_symlink(text("/proc/", guest().process(), "/fd/", number)), "/dev/null");
  }
}

TEST_F(Filter, AnotherArchitecturesCallKills) {
  EXPECT_EQ(call(TEST_GUEST_32_BIT_CALL), -EINTR);
  restart();
  EXPECT_EQ(call(0x40000000 | SYS_getpid), -EINTR);
}

TEST_F(Filter, LandlockHoldsWithoutIt) {
  ConfinedGuest unfiltered(authority_, [](cheri_jni_confinement_plan& plan) {
    plan.filter[0] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    plan.filter_length = 1;
  });
  EXPECT_EQ(unfiltered.call(SYS_open, at("secret"), O_RDONLY), -EACCES);
  EXPECT_EQ(unfiltered.call(SYS_unlink, at("secret")), -EACCES);
  EXPECT_EQ(unfiltered.call(SYS_execve, "/bin/true", 0, 0), -EACCES);
  EXPECT_EQ(unfiltered.call(SYS_open, text("/proc/", getpid(), "/mem"), O_RDONLY), -EACCES);
  EXPECT_EQ(unfiltered.call(SYS_ptrace, PTRACE_SEIZE, getpid(), 0, 0), -EPERM);
  EXPECT_EQ(unfiltered.call(SYS_kill, getpid(), 0), unfiltered.confinement().plan().landlock_abi >= 6 ? -EPERM : 0);
  EXPECT_EQ(contents("secret"), "secret");
}

}  // namespace
}  // namespace cheri_jni::confinement
