#include "libcheri-jni/support/kernel_calls.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <memory>

#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni {
namespace {

// Each fails, or does nothing, when all of its arguments are -1.
constexpr auto kDoubtfulCalls = std::to_array<long>(
    {// Newer than Linux 4.18, or than the filters of its time.
     SYS_close_range, SYS_epoll_pwait2, SYS_landlock_create_ruleset, SYS_landlock_restrict_self, SYS_membarrier,
     SYS_openat2, SYS_pidfd_send_signal, SYS_statx,
     // Not in systemd's @system-service, or in a set that services take out of it, as @resources and @memlock.
     SYS_ioprio_set, SYS_mincore, SYS_mlock, SYS_mlock2, SYS_munlock, SYS_process_vm_readv, SYS_sched_setaffinity,
     SYS_sched_setparam, SYS_sched_setscheduler, SYS_seccomp, SYS_setpriority});

enum class Answer : std::uint8_t { kFatal, kRefused, kOffered };
using Answers = std::array<Answer, kDoubtfulCalls.size()>;

int error_of_trying(long call) { return syscall(call, -1L, -1L, -1L, -1L, -1L, -1L) < 0 ? errno : 0; }

// A filter may give any error, so only the kernel's own objections to the arguments count.
[[noreturn]] void try_calls_from(std::size_t first, Answers& answers) {
  constexpr std::array kObjections{0, E2BIG, EBADF, EFAULT, EINVAL, ENOMEM, EOPNOTSUPP, ESRCH};
  constexpr std::uint64_t kAllSignals = UINT64_MAX;
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &kAllSignals, nullptr, sizeof kAllSignals);  // No handler of the JVM's runs.
  prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);  // Landlock asks for it before it looks at the arguments.
  for (std::size_t index = first; index < answers.size(); ++index) {
    const bool is_known = std::ranges::count(kObjections, error_of_trying(kDoubtfulCalls[index])) != 0;
    answers[index] = is_known ? Answer::kOffered : Answer::kRefused;
  }
  for (;;) {
    syscall(SYS_exit_group, 0);
  }
}

// Each child goes on after the call that killed the last. It has memory of its own, since before Linux 5.16 such a
// death takes all who share it. It sends no SIGCHLD, so nobody else reaps it.
Answers try_in_children() {
  const auto give_up = [] {
    return SetupError(text("cannot start a child to try the JVM's seccomp filter: ", error_text(errno)));
  };
  void* const page = mmap(nullptr, sizeof(Answers), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) {
    throw give_up();
  }
  const std::shared_ptr<void> unmapper(page, [](void* mapped) { munmap(mapped, sizeof(Answers)); });
  Answers& shared = *static_cast<Answers*>(page);
  for (std::size_t next = 0; next < shared.size(); ++next) {
    const long child = syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (child == 0) {
      try_calls_from(next, shared);
    }
    if (child < 0) {
      throw give_up();
    }
    TEMP_FAILURE_RETRY(waitpid(static_cast<pid_t>(child), nullptr, __WALL));
    while (next < shared.size() && shared[next] != Answer::kFatal) {
      ++next;
    }
  }
  return shared;
}

Answers try_calls() {
  if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) != 0) {
    return try_in_children();
  }
  Answers answers{};
  std::ranges::transform(kDoubtfulCalls, answers.begin(), [](long call) {
    return error_of_trying(call) == ENOSYS ? Answer::kRefused : Answer::kOffered;
  });
  return answers;
}

Answer answer_for(std::uint64_t call) {
  static const Answers answers = try_calls();
  const auto* const found = std::ranges::find(kDoubtfulCalls, static_cast<long>(call));
  return found == kDoubtfulCalls.end() ? Answer::kOffered : answers[found - kDoubtfulCalls.begin()];
}

}  // namespace

bool is_offered(std::uint64_t call) { return answer_for(call) == Answer::kOffered; }
bool is_fatal(std::uint64_t call) { return answer_for(call) == Answer::kFatal; }

ssize_t read_own_memory(std::uintptr_t from, std::span<std::byte> to) {
  if (is_offered(SYS_process_vm_readv)) {
    const iovec target{to.data(), to.size()};
    const iovec source{reinterpret_cast<void*>(from), to.size()};
    return process_vm_readv(getpid(), &target, 1, &source, 1, 0);
  }
  const Descriptor memory(open("/proc/thread-self/mem", O_RDONLY | O_CLOEXEC));
  return pread(memory.get(), to.data(), to.size(), static_cast<off_t>(from));
}

}  // namespace cheri_jni
