#include "libcheri-jni/binary/process/confinement/supervisor.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <atomic>

#include "libcheri-jni/abi/process_descriptors.h"
#include "libcheri-jni/binary/process/confinement/filter.h"
#include "libcheri-jni/binary/process/confinement/notifications.h"
#include "libcheri-jni/binary/process/confinement/process_caller.h"
#include "libcheri-jni/binary/process/confinement/refusals.h"
#include "libcheri-jni/binary/process/confinement/reserves.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/call_policy.h"
#include "libcheri-jni/system/core/environment.h"
#include "libcheri-jni/system/core/jvm_locks.h"
#include "libcheri-jni/system/files/path_calls.h"
#include "libcheri-jni/system/io/network.h"
#include "libcheri-jni/system/io/standard_streams.h"
#include "libcheri-jni/system/io/transfer.h"

namespace cheri_jni::confinement {
namespace {

using system_calls::CallArguments;
using system_calls::Caller;
using system_calls::Offer;
using system_calls::OpenFile;
using system_calls::PermittedCall;
using system_calls::refuse;

// The kernel runs the call itself, and reads the sandbox's memory anew. So each use must decide on registers alone.
constexpr Answer kProceed{0, true};

constexpr const char* kTakingLastThreads =
    "take the last eighth of the threads that the control group's pids.max allows";

// For calls whose arguments are plain numbers.
Answer proceed(PermittedCall /*call*/) { return kProceed; }

class ProcessSupervisor final : public Supervisor {
 public:
  ProcessSupervisor(Authority& authority, Libraries& libraries, Approver& approver, pid_t process, Descriptor listener,
                    std::shared_ptr<TemporaryRoot> root, const ThreadBudget& thread_budget)
      : authority_(authority),
        thread_budget_(thread_budget),
        approver_(approver),
        process_id_(process),
        process_(authority, process),
        temporary_(std::move(root), text(process)),
        baseline_(libraries, process, temporary_),
        files_(authority, baseline_, cancellation_),
        server_(std::move(listener), std::bind_front(&ProcessSupervisor::answer, this),
                std::bind_front(&ProcessSupervisor::interrupt, this),
                std::bind_front(&ProcessSupervisor::has_spare_threads, this)) {}

 private:
  void interrupt() {
    cancellation_.cancel();
    process_.shut_down_borrowed_sockets();
  }

  // Each call that waits takes a thread of the JVM, so those come out of the sandbox's budget too.
  bool has_spare_threads() {
    const bool has_room = thread_budget_.has_room();
    if (!has_room) {
      system_calls::log_once(authority_.policy().name,
                             text("may not ", kTakingLastThreads, ", so its system calls wait for each other."));
    }
    return has_room;
  }

  Answer answer(int listener, const seccomp_notif& notification) {
    std::array<Word, 6> words{};
    std::copy_n(notification.data.args, words.size(), words.begin());
    ProcessCaller caller(process_, listener, notification, approver_);
    try {
      // A process can be given a descriptor only during a call. Its first comes before any of the library's code.
      if (process_.may_read_input() && !has_input_.exchange(true)) {
        caller.put_input_at(STDIN_FILENO, 0);
      }
      return serve(caller, notification.data.nr, CallArguments(words));
    } catch (const system_calls::CallError& error) {
      return {report_failure(authority_.policy().name, error)};
    } catch (const std::exception& error) {  // The application could not be asked, or memory ran out.
      system_calls::log_once(authority_.policy().name, text("could not be served: ", printable(error.what())));
      return {-EPERM};
    }
  }

  Answer serve(ProcessCaller& caller, int number, const CallArguments& arguments) {
    if (const auto result = serve_path_call(files_, caller, number, arguments)) {
      return {*result};
    }
    if (const auto result = serve_network_call(authority_, cancellation_, caller, number, arguments)) {
      return {*result};
    }
    if (const auto result = serve_variable_request(authority_, caller.memory(), number, arguments)) {
      return {*result};
    }
    switch (number) {
      case SYS_pread64:
      case SYS_preadv:
      case SYS_preadv2:
      case SYS_pwrite64:
      case SYS_pwritev:
      case SYS_pwritev2:
      case SYS_read:
      case SYS_readv:
      case SYS_write:
      case SYS_writev:
        return transfer(caller, number, arguments);
      case SYS_fdatasync:
      case SYS_fsync:
        return sync(caller, arguments.integer(0));
      case SYS_ftruncate:
        return resize(caller, arguments.integer(0));
      case SYS_ioctl:
        if (arguments.integer(0) != -1) {
          refuse_call(number, arguments);
        }
        return {serve_descriptor_request(caller, arguments)};
      case SYS_socketpair:
        return make_socket_pair(arguments.integer(0), arguments.integer(1));
      case SYS_clone:
        return start_thread(arguments.size(0).unchecked());
      case SYS_getpid:
        return {process_id(permit(caller, number, "getpid", Offer::kAlways))};
      case SYS_getpgrp:
      case SYS_getppid:
      case SYS_mlock:
      case SYS_mlock2:
      case SYS_mlockall:
        return proceed(permit(caller, number, system_call_name(number), Offer::kByGrant));
      case SYS_memfd_create:
        return {
            make_memory_file(permit(caller, number, "memfd_create", Offer::kByGrant), caller, arguments.integer(1))};
      default:
        refuse_call(number, arguments);
    }
  }

  // The filter allows these calls on any other number, so letting one proceed gives nothing away.
  Answer transfer(Caller& caller, int number, const CallArguments& arguments) {
    const auto stream = caller.stream(arguments.integer(0));
    if (!stream) {
      return kProceed;
    }
    if (!system_calls::is_transfer_call(number)) {
      refuse(system_calls::kSeekingInStream, ESPIPE);
    }
    OpenFile file(*stream);
    file.set_emulates_blocking(stream != STDIN_FILENO || process_.is_blocking(arguments.integer(0)));
    return {serve_transfer_call(authority_, cancellation_, caller, file, number, arguments)};
  }

  // The filter treats these two as it does the above.
  static Answer sync(Caller& caller, GuestInteger<int> number) {
    const auto stream = caller.stream(number);
    return stream ? Answer{caller.waiting([&] { return system_calls::sync_standard_stream(*stream); })} : kProceed;
  }

  static Answer resize(Caller& caller, GuestInteger<int> number) {
    if (caller.stream(number)) {
      refuse(system_calls::kResizingStream, EINVAL);
    }
    return kProceed;
  }

  int serve_descriptor_request(ProcessCaller& caller, const CallArguments& arguments) {
    DescriptorNumbers& numbers = process_.numbers();
    const auto first = arguments.integer(2);
    const auto second = arguments.integer(3);
    const auto stream_of_original = [&] { return second.unchecked() < 0 ? std::nullopt : numbers.stream(second); };
    switch (arguments.integer(1).unchecked()) {
      case CHERI_JNI_CHECK_NUMBER:
        numbers.stream(first);
        return 0;
      case CHERI_JNI_CHECK_NUMBER_TO_SEND:
        if (numbers.stream(first)) {
          refuse("send a standard stream over a socket", EBADF);
        }
        return 0;
      case CHERI_JNI_RESERVE_NUMBER:
        return numbers.reserve(first, stream_of_original());
      case CHERI_JNI_RESERVE_EXACT_NUMBER:
        return numbers.reserve_exactly(first, stream_of_original());
      case CHERI_JNI_RELEASE_NUMBERS:
        for (unsigned number = first.unchecked(); number <= std::min<unsigned>(second.unchecked(), STDERR_FILENO);
             ++number) {
          caller.put_null_at(static_cast<int>(number), 0);
        }
        numbers.release(first.unchecked(), second.unchecked());
        return 0;
      case CHERI_JNI_CHECK_LOCK_OWNER:
        return system_calls::is_taken_by_jvm(first.unchecked(), second != 0) ? 1 : 0;
      default:
        throw system_calls::CallError{EBADF};
    }
  }

  // Only sockets that ignore the address in a send. Their arguments are in registers.
  [[nodiscard]] Answer make_socket_pair(GuestInteger<int> family, GuestInteger<int> type_and_flags) const {
    const int type = system_calls::other_flags(type_and_flags, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (family != AF_UNIX || (type != SOCK_STREAM && type != SOCK_SEQPACKET)) {
      system_calls::refuse_socket_pair();
    }
    leave_descriptor_reserve(process_id_);
    return kProceed;
  }

  // The flags are in a register. A thread must share the memory and descriptors that the supervisor looks at.
  Answer start_thread(Word flags) {
    constexpr Word kRequired = CLONE_FILES | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD | CLONE_VM;
    constexpr Word kOptional =
        CLONE_CHILD_CLEARTID | CLONE_CHILD_SETTID | CLONE_DETACHED | CLONE_PARENT_SETTID | CLONE_SETTLS | CLONE_SYSVSEM;
    if ((flags & ~kOptional) != kRequired) {
      refuse("start a process", EPERM);
    }
    if (process_.thread_count() >= kMostThreads) {
      refuse(text("have more than ", kMostThreads, " threads"), EAGAIN);
    }
    if (!thread_budget_.has_room()) {
      refuse(kTakingLastThreads, EAGAIN);
    }
    return kProceed;
  }

  PermittedCall permit(Caller& caller, int number, std::string_view name, Offer offer) {
    return system_calls::CallPolicy::permit(authority_, caller, number, name, offer);
  }

  [[nodiscard]] pid_t process_id(PermittedCall /*call*/) const { return process_id_; }

  static int make_memory_file(PermittedCall /*call*/, Caller& caller, GuestInteger<int> wanted) {
    const int flags = system_calls::known_flags(wanted, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    Descriptor file(system_calls::checked(memfd_create("sandbox", MFD_CLOEXEC | flags)));
    return caller.install(std::move(file), (flags & MFD_CLOEXEC) != 0 ? O_CLOEXEC : 0);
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
  std::atomic<bool> has_input_ = false;
  NotificationServer server_;  // Last, as its threads use all of the above.
};

}  // namespace

std::unique_ptr<Supervisor> start_supervisor(Authority& authority, Libraries& libraries, Approver& approver,
                                             pid_t process, Descriptor listener, std::shared_ptr<TemporaryRoot> root,
                                             const ThreadBudget& thread_budget) {
  return std::make_unique<ProcessSupervisor>(authority, libraries, approver, process, std::move(listener),
                                             std::move(root), thread_budget);
}

}  // namespace cheri_jni::confinement
