#include "libcheri-jni/system/descriptors/descriptor_calls.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "libcheri-jni/arch/system_calls.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/blocked_signals.h"
#include "libcheri-jni/system/core/call_policy.h"
#include "libcheri-jni/system/descriptors/java_descriptors.h"
#include "libcheri-jni/system/io/standard_streams.h"

namespace cheri_jni::system_calls {
namespace {

static_assert(int{EFD_CLOEXEC} == O_CLOEXEC && int{EPOLL_CLOEXEC} == O_CLOEXEC && int{TFD_CLOEXEC} == O_CLOEXEC);

class DescriptorCall {
 public:
  DescriptorCall(TableCaller& caller, const CallArguments& arguments) : caller_(caller), arguments_(arguments) {}

  std::optional<std::int64_t> serve(Word number) {
    const CallArguments& given = arguments_;
    // clang-format off
    switch (number) {
      case SYS_close:           return close();
      case SYS_close_range:     return close_many(require_flags(given.integer(2), CLOSE_RANGE_CLOEXEC | CLOSE_RANGE_UNSHARE));
      case SYS_dup:             return caller_.add(duplicate_of(file()), false);
      case arch::kDup2:         return duplicate_onto(given.integer(1), 0, true);
      case SYS_dup3:            return duplicate_onto(given.integer(1), require_flags(given.integer(2), O_CLOEXEC), false);
      case arch::kPipe:         return make_pipe(0);
      case SYS_pipe2:           return make_pipe(require_flags(given.integer(1), O_CLOEXEC | O_DIRECT | O_NONBLOCK));
      case arch::kEventfd:      return make_counter(0);
      case SYS_eventfd2:        return make_counter(given.integer(1).unchecked());
      case arch::kEpollCreate:  return make_epoll_set(given.integer(0).unchecked() > 0 ? 0 : -1);
      case SYS_epoll_create1:   return make_epoll_set(given.integer(0).unchecked());
      case SYS_timerfd_create:  return make_timer(given.integer(0).unchecked(), given.integer(1).unchecked());
      case SYS_timerfd_settime: return set_timer();
      case SYS_timerfd_gettime: return read_timer();
      case SYS_memfd_create:    return caller_.runs_binary() ? std::optional(make_memory_file()) : std::nullopt;
      case SYS_lseek:           return seek();
      case SYS_getdents64:      return read_directory(ask(Request::Kind::kReadDescriptor));
      case SYS_fcntl:           return control(given.integer(1).unchecked());
      case SYS_fsync:
      case SYS_fdatasync:
      case SYS_sync_file_range:
      case SYS_readahead:
      case SYS_fadvise64:       return pass_on(number, *caller_.file_to_inspect(given.integer(0)));
      case SYS_ftruncate:
      case SYS_fallocate:       return resize(ask(Request::Kind::kWriteDescriptor), number);
      default:                  return std::nullopt;
    }
    // clang-format on
  }

 private:
  std::shared_ptr<OpenFile> file() { return caller_.file(arguments_.integer(0)); }

  Approval ask(Request::Kind kind) { return caller_.ask_about_descriptor(kind, arguments_.integer(0)); }

  // For calls whose other arguments are all numbers, which the kernel checks.
  std::int64_t pass_on(Word number, const OpenFile& target) {
    return caller_.waiting([&] {
      return checked(syscall(static_cast<long>(number), target.underlying(), arguments_.offset(1).unchecked(),
                             arguments_.offset(2).unchecked(), arguments_.offset(3).unchecked()));
    });
  }

  std::int64_t resize(Approval /*approval*/, Word number) {
    const auto target = file();
    if (target->is_standard_stream()) {
      refuse(kResizingStream, EINVAL);
    }
    const BlockedSignals blocked_signals;
    return pass_on(number, *target);
  }

  // Java would go on using its number, whatever the JVM opened there next.
  int close() {
    return caller_.waiting([&] {
      const GuestDescriptor number = arguments_.integer(0);
      if (!caller_.table().close(number) && !release_retired_number(&caller_.authority(), number.unchecked())) {
        refuse_unheld_number(number, "close one of Java's descriptors");
      }
      return 0;
    });
  }

  int close_many(int flags) {
    const unsigned first = arguments_.integer(0).unchecked();
    const unsigned last = arguments_.integer(1).unchecked();
    require(first <= last, EINVAL);
    return caller_.waiting([&] {
      for (const int number : caller_.table().numbers_between(first, last)) {
        static_cast<void>((flags & CLOSE_RANGE_CLOEXEC) != 0
                              ? caller_.table().set_close_on_exec(GuestDescriptor(number), true)
                              : caller_.table().close(GuestDescriptor(number)));
      }
      return 0;
    });
  }

  int duplicate_onto(GuestDescriptor number, int flags, bool may_be_same) {
    const bool is_same = number == arguments_.integer(0).unchecked();
    require(may_be_same || !is_same, EINVAL);
    return caller_.waiting([&] {
      if (const auto source = file(); !is_same) {
        caller_.replace(number, duplicate_of(source), flags != 0);
      }
      return number.unchecked();
    });
  }

  int make_pipe(int flags) {
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), flags | O_CLOEXEC));
    return caller_.install_pair(ends, flags, arguments_.pointer(0));
  }

  // The kernel checks the flags of these three.
  int make_counter(int flags) {
    return caller_.install(Descriptor(checked(eventfd(arguments_.integer(0).unchecked(), flags | O_CLOEXEC))), flags);
  }

  int make_epoll_set(int flags) {
    return caller_.install(Descriptor(checked(epoll_create1(flags | O_CLOEXEC))), flags);
  }

  int make_timer(clockid_t clock, int flags) {
    if (clock == CLOCK_REALTIME_ALARM || clock == CLOCK_BOOTTIME_ALARM) {
      refuse("set a timer that wakes the machine", EPERM);
    }
    return caller_.install(Descriptor(checked(timerfd_create(clock, flags | O_CLOEXEC))), flags);
  }

  int set_timer() {
    const auto wanted = caller_.load<itimerspec>(arguments_.pointer(2));
    itimerspec previous{};
    checked(timerfd_settime(file()->get(), arguments_.integer(1).unchecked(), &wanted, &previous));
    if (!arguments_.pointer(3).is_null()) {
      caller_.store(arguments_.pointer(3), previous);
    }
    return 0;
  }

  int read_timer() {
    itimerspec left{};
    checked(timerfd_gettime(file()->get(), &left));
    caller_.store(arguments_.pointer(1), left);
    return 0;
  }

  std::int64_t make_memory_file() {
    static_cast<void>(
        CallPolicy::permit(caller_.authority(), caller_, SYS_memfd_create, "memfd_create", Offer::kByGrant));
    const int flags = known_flags(arguments_.integer(1), MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return caller_.install(Descriptor(checked(memfd_create("sandbox", MFD_CLOEXEC | flags))),
                           (flags & MFD_CLOEXEC) != 0 ? O_CLOEXEC : 0);
  }

  // Only a sandbox that may read the standard input may move in it. In the others it could overwrite Java's output.
  std::int64_t seek() {
    const bool only_asks = arguments_.offset(1) == 0 && arguments_.integer(2) == SEEK_CUR;
    const auto target = only_asks ? caller_.file_to_inspect(arguments_.integer(0)) : file();
    if (target->is_standard_stream() && !only_asks) {
      checked(lseek(target->stream(), 0, SEEK_CUR));
      if (target->stream() != STDIN_FILENO) {
        refuse(kSeekingInStream, ESPIPE);
      }
      descriptor_to_read(caller_.authority(), *target);
    }
    return pass_on(SYS_lseek, *target);
  }

  std::int64_t read_directory(Approval /*approval*/) {
    // Zeroed, as the kernel skips the padding between entries.
    std::vector<std::byte> entries(at_most(arguments_.size(2), std::size_t{64} << 10));
    const auto size = caller_.waiting(
        [&] { return checked(syscall(SYS_getdents64, file()->get(), entries.data(), entries.size())); });
    store_array(caller_, arguments_.pointer(1), entries, size);
    return size;
  }

  // Leases, owners, notifications and O_ASYNC would have the kernel signal the JVM, and are not offered.
  int control(int command) {
    const GuestDescriptor number = arguments_.integer(0);
    const GuestInteger<int> value = arguments_.integer(2);
    switch (command) {
      case F_DUPFD:
      case F_DUPFD_CLOEXEC:
        return caller_.add(duplicate_of(file()), command == F_DUPFD_CLOEXEC,
                           require_up_to(value, descriptor_limit() - 1));
      case F_GETFD:
        caller_.file_to_inspect(number);
        return caller_.table().is_close_on_exec(number) ? FD_CLOEXEC : 0;
      case F_SETFD:
        if (!caller_.table().set_close_on_exec(number, known_flags(value, FD_CLOEXEC) != 0)) {
          caller_.file_to_inspect(number);  // Java closes its own in a child anyway.
        }
        return 0;
      case F_GETFL: {
        const auto target = caller_.file_to_inspect(number);
        return checked(fcntl(target->underlying(), F_GETFL)) | (target->stream_blocks() ? 0 : O_NONBLOCK);
      }
      case F_SETFL:
        return set_status_flags(*file(), value);
      case F_GETPIPE_SZ:
      case F_GET_SEALS:
        return checked(fcntl(caller_.file_to_inspect(number)->underlying(), command));
      case F_ADD_SEALS:
        return add_seals(ask(Request::Kind::kWriteDescriptor), value);
      case F_SET_RW_HINT:
        return 0;  // Only a hint, and it would outlast the sandbox.
      default:
        refuse(text("make system call fcntl with command ", command), EPERM);
    }
  }

  // The kernel seals only a memory file that is open for writing. The host's own can take no more seals.
  int add_seals(Approval /*approval*/, GuestInteger<int> seals) {
    const auto target = file();
    if (target->is_standard_stream()) {
      refuse("seal a standard stream", EPERM);
    }
    return checked(fcntl(target->get(), F_ADD_SEALS, seals.unchecked()));
  }

  static int set_status_flags(OpenFile& target, GuestInteger<int> flags) {
    if (known_flags(flags, O_ASYNC) != 0) {
      refuse("set O_ASYNC", EPERM);
    }
    if (target.is_standard_stream()) {
      target.set_stream_blocks(known_flags(flags, O_NONBLOCK) == 0);
      return 0;
    }
    return checked(fcntl(target.get(), F_SETFL, known_flags(flags, O_APPEND | O_DIRECT | O_NOATIME | O_NONBLOCK)));
  }

  TableCaller& caller_;
  const CallArguments& arguments_;
};

}  // namespace

std::optional<std::int64_t> serve_descriptor_call(TableCaller& caller, Word number, const CallArguments& arguments) {
  return DescriptorCall(caller, arguments).serve(number);
}

}  // namespace cheri_jni::system_calls
