#include "libcheri-jni/binary/process/confinement/supervisor.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include <algorithm>
#include <mutex>
#include <shared_mutex>

#include "libcheri-jni/abi/process_descriptors.h"
#include "libcheri-jni/arch/system_calls.h"
#include "libcheri-jni/binary/process/confinement/filter.h"
#include "libcheri-jni/binary/process/confinement/notifications.h"
#include "libcheri-jni/binary/process/confinement/process_caller.h"
#include "libcheri-jni/setup_failure.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/broker.h"
#include "libcheri-jni/system/core/call_policy.h"
#include "libcheri-jni/system/core/jvm_locks.h"
#include "libcheri-jni/system/refusals.h"

namespace cheri_jni::confinement {
namespace {

using system_calls::CallArguments;
using system_calls::checked;
using system_calls::Offer;
using system_calls::PermittedCall;
using system_calls::refuse;

// The kernel runs the call itself, and reads the sandbox's memory anew. So each use must decide on registers alone.
constexpr Answer kProceed{0, true};

constexpr const char* kTakingLastThreads =
    "take the last eighth of the threads that the control group's pids.max allows";

// For calls whose arguments are plain numbers.
Answer proceed(PermittedCall /*call*/) { return kProceed; }

Descriptor open_null() {
  Descriptor null(open("/dev/null", O_RDWR | O_CLOEXEC));
  if (!null.is_open()) {
    fail_setup("cannot start the sandbox's supervisor");
  }
  return null;
}

class ProcessSupervisor final : public Supervisor {
 public:
  ProcessSupervisor(Authority& authority, Libraries& libraries, Approver& approver, pid_t process, Descriptor listener,
                    std::shared_ptr<TemporaryRoot> root, const ThreadBudget& thread_budget)
      : authority_(authority),
        thread_budget_(thread_budget),
        approver_(approver),
        process_(std::make_shared<ConfinedProcess>(process)),
        temporary_(std::move(root), text(process)),
        baseline_(libraries, process, temporary_),
        state_(authority, &baseline_,
               {CHERI_JNI_FIRST_LIBRARY_NUMBER, true, std::bind_front(&ConfinedProcess::have_closed, process_)}),
        server_(
            std::move(listener), std::bind_front(&ProcessSupervisor::answer, this),
            [this] { state_.cancellation().cancel(); }, std::bind_front(&ProcessSupervisor::has_spare_threads, this)) {}

 private:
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
    const int number = notification.data.nr;
    if (number == SYS_close || number == SYS_close_range || number == arch::kDup2 || number == SYS_dup3) {
      const std::lock_guard await_others(handing_over_);
    }
    std::shared_lock handing_over(handing_over_, std::defer_lock);
    ProcessCaller caller(state_, *process_, listener, notification, approver_);
    try {
      const Answer answer = serve(caller, number, CallArguments(words));
      handing_over.lock();
      caller.hand_over(answer.result);
      return answer;
    } catch (const system_calls::CallError& error) {
      return {report_failure(authority_.policy().name, error)};
    } catch (const std::exception& error) {  // The application could not be asked, or memory ran out.
      system_calls::log_once(authority_.policy().name, text("could not be served: ", printable(error.what())));
      return {-EPERM};
    }
  }

  Answer serve(ProcessCaller& caller, int number, const CallArguments& arguments) {
    const auto first = arguments.integer(0);
    // The filter allows these unless the guest asks for the supervisor, so letting one proceed gives nothing away.
    if (std::ranges::find(kDirectDescriptorCalls, number) != kDirectDescriptorCalls.end() && caller.has_copy(first)) {
      return kProceed;
    }
    if (number == SYS_close && arguments.size(0).between(0, CHERI_JNI_FIRST_LIBRARY_NUMBER - 1)) {
      return {replace_with_null(caller, first.unchecked())};
    }
    if (const auto result = number == SYS_ioctl && first == -1 ? serve_request(caller, arguments) : std::nullopt) {
      return {*result};
    }
    switch (number) {
      case SYS_clone:
        return start_thread(arguments.size(0).unchecked());
      case SYS_signalfd4:
        return {make_signal_file(caller, arguments)};
      case SYS_mlock:
      case SYS_mlock2:
      case SYS_mlockall:
        return proceed(system_calls::CallPolicy::permit(authority_, caller, number,
                                                        system_calls::system_call_name(number), Offer::kByGrant));
      default:
        if (const auto result = serve_call(caller, number, arguments)) {
          return {*result};
        }
        system_calls::refuse_call(number);
    }
  }

  // For the process's own descriptors that must stay taken, so that the kernel puts no other there.
  int replace_with_null(ProcessCaller& caller, int number) {
    caller.put_at(number, null_.get(), false);
    return 0;
  }

  std::optional<int> serve_request(ProcessCaller& caller, const CallArguments& arguments) {
    const auto first = arguments.integer(2);
    switch (arguments.integer(1).unchecked()) {
      case CHERI_JNI_HAS_COPY:
        return caller.has_copy(first) ? 1 : 0;
      case CHERI_JNI_COPY_TO_MAP:
        return caller.add(duplicate_of(caller.file_to_map(first, arguments.integer(3) != 0)), true,
                          CHERI_JNI_FIRST_LIBRARY_NUMBER);
      case CHERI_JNI_NEXT_TO_CLOSE:
        return process_->next_to_close(first);
      case CHERI_JNI_CHECK_LOCK_OWNER:
        return system_calls::is_taken_by_jvm(first.unchecked(), arguments.integer(3) != 0) ? 1 : 0;
      default:
        return std::nullopt;
    }
  }

  // It gives the signals of whoever reads it, so the JVM holds only a placeholder.
  static int make_signal_file(ProcessCaller& caller, const CallArguments& arguments) {
    const int flags = system_calls::require_flags(arguments.integer(3), SFD_CLOEXEC | SFD_NONBLOCK);
    const auto signals = caller.load<std::uint64_t>(arguments.pointer(1));
    const Descriptor file(
        static_cast<int>(checked(syscall(SYS_signalfd4, -1, &signals, sizeof signals, flags | SFD_CLOEXEC))));
    const int number = caller.install(Descriptor(checked(open("/dev/null", O_PATH | O_CLOEXEC))), flags);
    caller.put_at(number, file.get(), (flags & SFD_CLOEXEC) != 0);
    return number;
  }

  // The flags are in a register. A thread must share the memory and descriptors that the supervisor looks at.
  Answer start_thread(Word flags) {
    constexpr Word kRequired = CLONE_FILES | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD | CLONE_VM;
    constexpr Word kOptional =
        CLONE_CHILD_CLEARTID | CLONE_CHILD_SETTID | CLONE_DETACHED | CLONE_PARENT_SETTID | CLONE_SETTLS | CLONE_SYSVSEM;
    if ((flags & ~kOptional) != kRequired) {
      refuse("start a process", EPERM);
    }
    if (process_->thread_count() >= kMostThreads) {
      refuse(text("have more than ", kMostThreads, " threads"), EAGAIN);
    }
    if (!thread_budget_.has_room()) {
      refuse(kTakingLastThreads, EAGAIN);
    }
    return kProceed;
  }

  // A guest goes on as soon as it has a new descriptor, while the thread that handed it over still holds the file. A
  // close waits for that thread, or else the file's locks, port and events would outlast it.
  std::shared_mutex handing_over_;
  Authority& authority_;
  const ThreadBudget& thread_budget_;
  Approver& approver_;
  std::shared_ptr<ConfinedProcess> process_;
  const Descriptor null_ = open_null();
  TemporaryDirectory temporary_;
  ProcessBaseline baseline_;
  system_calls::SystemState state_;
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
