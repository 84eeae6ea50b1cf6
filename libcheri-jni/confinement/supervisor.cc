#include "libcheri-jni/confinement/supervisor.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>

#include "libcheri-jni/confinement/filter.h"
#include "libcheri-jni/confinement/notifications.h"
#include "libcheri-jni/confinement/process_baseline.h"
#include "libcheri-jni/confinement/process_caller.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/network.h"
#include "libcheri-jni/system/path_calls.h"
#include "libcheri-jni/system/simple_calls.h"
#include "libcheri-jni/system/transfer.h"

namespace cheri_jni::confinement {
namespace {

using system_calls::CallArguments;
using system_calls::Caller;
using system_calls::OpenFile;

constexpr Answer kProceed{0, true};

class ProcessSupervisor final : public Supervisor {
 public:
  ProcessSupervisor(Authority& authority, Libraries& libraries, Approver& approver, pid_t process, Descriptor listener,
                    const TemporaryDirectory& root, const ThreadBudget& thread_budget)
      : authority_(authority),
        thread_budget_(thread_budget),
        approver_(approver),
        process_id_(process),
        process_(process),
        temporary_(root, text(process)),
        baseline_(libraries, process, temporary_.path()),
        files_(authority, baseline_, cancellation_),
        server_(std::move(listener), std::bind_front(&ProcessSupervisor::answer, this), [this] {
          cancellation_.cancel();
          process_.shut_down_borrowed_sockets();
        }) {}

 private:
  Answer answer(int listener, const seccomp_notif& notification) {
    std::array<Word, 6> words{};
    std::copy_n(notification.data.args, words.size(), words.begin());
    ProcessCaller caller(process_, listener, notification, approver_);
    try {
      return serve(caller, notification.data.nr, CallArguments(words));
    } catch (const system_calls::CallError& error) {
      return {-error.number};
    } catch (const std::exception&) {
      return {-EPERM};  // The application could not be asked, or memory ran out.
    }
  }

  Answer serve(Caller& caller, int number, const CallArguments& arguments) {
    if (const auto result = serve_path_call(files_, caller, number, arguments)) {
      return {*result};
    }
    if (const auto result = serve_network_call(authority_, cancellation_, caller, number, arguments)) {
      return {*result};
    }
    switch (number) {
      case SYS_write:
      case SYS_writev:
        return {write_to_stream(caller, number, arguments)};
      case SYS_close:
        return {0};  // A standard stream stays open.
      case SYS_clone:
        return start_thread(arguments.size(0));
      case SYS_getpid:
        caller.ask_application(Request::Kind::kSystemCall, "getpid");
        return {process_id_};
      // Their arguments are plain numbers.
      case SYS_getpgrp:
      case SYS_getppid:
      case SYS_mlock:
      case SYS_mlock2:
      case SYS_mlockall:
        require_grant(caller, number);
        return kProceed;
      case SYS_memfd_create:
        require_grant(caller, number);
        return {make_memory_file(caller, arguments.integer(1))};
      default:
        refuse(number);
    }
  }

  std::int64_t write_to_stream(Caller& caller, int number, const CallArguments& arguments) {
    const int stream = arguments.integer(0);
    system_calls::require(stream == STDOUT_FILENO || stream == STDERR_FILENO, EBADF);
    const OpenFile file(stream == STDOUT_FILENO ? OpenFile::Kind::kStandardOutput : OpenFile::Kind::kStandardError);
    return serve_transfer_call(cancellation_, caller, file, number, arguments);
  }

  // The flags are in a register. A thread must share the memory and descriptors that the supervisor looks at.
  Answer start_thread(Word flags) {
    constexpr Word kRequired = CLONE_FILES | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD | CLONE_VM;
    constexpr Word kOptional =
        CLONE_CHILD_CLEARTID | CLONE_CHILD_SETTID | CLONE_DETACHED | CLONE_PARENT_SETTID | CLONE_SETTLS | CLONE_SYSVSEM;
    if ((flags & ~kOptional) != kRequired) {
      refuse(SYS_fork);
    }
    if (process_.thread_count() >= kMostThreads) {
      files_.refuse(text("have more than ", kMostThreads, " threads"), EAGAIN);
    }
    if (!thread_budget_.has_room()) {
      files_.refuse("take the last eighth of the threads that the control group's pids.max allows", EAGAIN);
    }
    return kProceed;
  }

  void require_grant(Caller& caller, int number) {
    const std::string name = system_call_name(number);
    system_calls::require_system_call_grant(authority_, name);
    caller.ask_application(Request::Kind::kSystemCall, name);
  }

  static int make_memory_file(Caller& caller, int flags) {
    Descriptor file(system_calls::checked(memfd_create("sandbox", MFD_CLOEXEC)));
    return caller.install(std::move(file), (flags & MFD_CLOEXEC) != 0 ? O_CLOEXEC : 0);
  }

  [[noreturn]] void refuse(int number) const {
    switch (number) {
      // Programs try all manner of these, and carry on.
      case SYS_ioctl:
        throw system_calls::CallError{ENOTTY};
      case SYS_setsockopt:
        throw system_calls::CallError{ENOPROTOOPT};
      case SYS_socket:
      case SYS_socketpair:
        files_.refuse("make a socket other than TCP", EACCES);
      case SYS_execve:
      case SYS_execveat:
      case SYS_fork:
      case SYS_vfork:
        files_.refuse("start a process", EPERM);
      case SYS_kill:
      case SYS_rt_sigqueueinfo:
      case SYS_rt_tgsigqueueinfo:
      case SYS_tgkill:
        files_.refuse("signal another process", EPERM);
      case SYS_close_range:
      case SYS_dup2:
      case SYS_dup3:
        files_.refuse("replace its standard streams", EPERM);
      // The filter allows these with other arguments.
      case SYS_fcntl:
      case SYS_futex:
      case SYS_ioprio_set:
      case SYS_mmap:
      case SYS_prctl:
      case SYS_prlimit64:
      case SYS_sched_setaffinity:
      case SYS_sched_setparam:
      case SYS_sched_setscheduler:
      case SYS_sendmmsg:
      case SYS_sendmsg:
      case SYS_sendto:
      case SYS_setpriority:
        files_.refuse(text("make system call ", system_call_name(number), " with those arguments"), EPERM);
      default:
        files_.refuse(text("make system call ", system_call_name(number)), ENOSYS);
    }
  }

  Authority& authority_;
  const ThreadBudget& thread_budget_;
  Approver& approver_;
  const pid_t process_id_;
  ConfinedProcess process_;
  TemporaryDirectory temporary_;
  ProcessBaseline baseline_;
  system_calls::Cancellation cancellation_;
  system_calls::FileSystem files_;
  NotificationServer server_;  // Last, as its threads use all of the above.
};

}  // namespace

std::unique_ptr<Supervisor> start_supervisor(Authority& authority, Libraries& libraries, Approver& approver,
                                             pid_t process, Descriptor listener, const TemporaryDirectory& root,
                                             const ThreadBudget& thread_budget) {
  leave_descriptor_reserve(process);
  return std::make_unique<ProcessSupervisor>(authority, libraries, approver, process, std::move(listener), root,
                                             thread_budget);
}

}  // namespace cheri_jni::confinement
