#include "libcheri-jni/system/descriptors/descriptor_calls.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>

#include "libcheri-jni/abi/record_locks.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/blocked_signals.h"
#include "libcheri-jni/system/core/jvm_locks.h"
#include "libcheri-jni/system/io/standard_streams.h"

namespace cheri_jni::system_calls {
namespace {

class DescriptorCall {
 public:
  DescriptorCall(DescriptorTable& table, Cancellation& cancellation, Caller& caller, const MayWrite& may_write,
                 const CallArguments& arguments)
      : table_(table), cancellation_(cancellation), caller_(caller), may_write_(may_write), arguments_(arguments) {}

  std::optional<std::int64_t> serve(Word number) {
    const CallArguments& given = arguments_;
    // clang-format off
    switch (number) {
      case SYS_close:      return close();
      case SYS_dup:        return table_.add(file(), false);
      case SYS_dup2:       return duplicate_onto(given.integer(1), 0, true);
      case SYS_dup3:       return duplicate_onto(given.integer(1), require_flags(given.integer(2), O_CLOEXEC), false);
      case SYS_pipe:       return make_pipe(0);
      case SYS_pipe2:      return make_pipe(require_flags(given.integer(1), O_CLOEXEC | O_DIRECT | O_NONBLOCK));
      case SYS_lseek:      return seek();
      case SYS_getdents64: return read_directory(ask(Request::Kind::kReadDescriptor));
      case SYS_fcntl:      return control(given.integer(1).unchecked());
      case SYS_ioctl:      return control_device(given.integer(1).unchecked());
      case SYS_flock:      return lock_whole_file(given.integer(1).unchecked());
      case SYS_fsync:
      case SYS_fdatasync:  return sync(number);
      case SYS_fadvise64:  return pass_on(number);
      case SYS_ftruncate:
      case SYS_fallocate:  return resize(ask(Request::Kind::kWriteDescriptor), number);
      default:             return std::nullopt;
    }
    // clang-format on
  }

 private:
  std::shared_ptr<OpenFile> file() { return table_.get(arguments_.integer(0)); }

  Approval ask(Request::Kind kind) { return caller_.ask_about_descriptor(kind, arguments_.integer(0)); }

  // For calls whose other arguments are all numbers, which the kernel checks.
  std::int64_t pass_on(Word number) {
    return caller_.waiting([&] {
      return checked(syscall(static_cast<long>(number), file()->get(), arguments_.offset(1).unchecked(),
                             arguments_.offset(2).unchecked(), arguments_.offset(3).unchecked()));
    });
  }

  std::int64_t sync(Word number) {
    const int stream = file()->stream();
    return stream < 0 ? pass_on(number) : caller_.waiting([&] { return sync_standard_stream(stream); });
  }

  std::int64_t resize(Approval /*approval*/, Word number) {
    if (file()->is_standard_stream()) {
      refuse(kResizingStream, EINVAL);
    }
    const BlockedSignals blocked_signals;
    return pass_on(number);
  }

  int close() {
    return caller_.waiting([&] {
      table_.close(arguments_.integer(0));
      return 0;
    });
  }

  int duplicate_onto(GuestDescriptor number, int flags, bool may_be_same) {
    const bool is_same = number == arguments_.integer(0).unchecked();
    require(may_be_same || !is_same, EINVAL);
    return caller_.waiting([&] {
      if (auto source = file(); !is_same) {
        table_.replace(number, std::move(source), flags != 0);
      }
      return number.unchecked();
    });
  }

  int make_pipe(int flags) {
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), flags | O_CLOEXEC | O_NONBLOCK));
    return install_pair(table_, caller_, ends, flags, arguments_.pointer(0));
  }

  std::int64_t seek() {
    require(!file()->is_standard_stream(), ESPIPE);
    return pass_on(SYS_lseek);
  }

  std::int64_t read_directory(Approval /*approval*/) {
    // Zeroed, as the kernel skips the padding between entries.
    std::vector<std::byte> entries(at_most(arguments_.size(2), std::size_t{64} << 10));
    const auto size = caller_.waiting(
        [&] { return checked(syscall(SYS_getdents64, file()->get(), entries.data(), entries.size())); });
    caller_.memory().write(arguments_.pointer(1), std::span(entries).first(size));
    return size;
  }

  static int status_flags(const OpenFile& target) {
    const int stream_flags = target.stream() == STDIN_FILENO ? O_RDONLY : O_WRONLY;
    const int flags = target.is_standard_stream() ? stream_flags : checked(fcntl(target.get(), F_GETFL));
    return target.emulates_blocking() ? flags & ~O_NONBLOCK : flags | O_NONBLOCK;
  }

  // Leases, owners, notifications and O_ASYNC would have the kernel signal the JVM, and are not offered.
  int control(int command) {
    const auto target = file();
    const GuestInteger<int> value = arguments_.integer(2);
    switch (command) {
      case F_DUPFD:
      case F_DUPFD_CLOEXEC:
        return table_.add(target, command == F_DUPFD_CLOEXEC, require_up_to(value, descriptor_limit() - 1));
      case F_GETFD:
        return table_.is_close_on_exec(arguments_.integer(0)) ? FD_CLOEXEC : 0;
      case F_SETFD:
        table_.set_close_on_exec(arguments_.integer(0), known_flags(value, FD_CLOEXEC) != 0);
        return 0;
      case F_GETFL:
        return status_flags(*target);
      case F_SETFL:
        if (known_flags(value, O_ASYNC) != 0) {
          refuse("set O_ASYNC", EPERM);
        }
        if (!target->is_standard_stream()) {
          checked(fcntl(target->get(), F_SETFL, known_flags(value, O_APPEND | O_DIRECT | O_NOATIME) | O_NONBLOCK));
        }
        target->set_emulates_blocking(known_flags(value, O_NONBLOCK) == 0);
        return 0;
      case F_GETLK:
      case F_SETLK:
      case F_SETLKW:
        return lock_record(*target, command);
      case F_OFD_GETLK:
      case F_OFD_SETLK:
      case F_OFD_SETLKW:
        return lock_description(*target, command);
      case F_GETPIPE_SZ:
        return checked(fcntl(target->get(), F_GETPIPE_SZ));
      default:
        refuse(text("make system call fcntl with command ", command), EINVAL);
    }
  }

  int control_device(int request) {
    const auto target = file();
    if (request == FIONBIO) {
      target->set_emulates_blocking(caller_.load<int>(arguments_.pointer(2)) == 0);
      return 0;
    }
    if (request == FIOCLEX || request == FIONCLEX) {
      table_.set_close_on_exec(arguments_.integer(0), request == FIOCLEX);
      return 0;
    }
    // Linux says the same of all that is no terminal.
    require((request != TCGETS && request != TIOCGWINSZ) ||
                isatty(target->is_standard_stream() ? target->stream() : target->get()) != 0,
            ENOTTY);
    if (request != FIONREAD || target->is_standard_stream()) {
      refuse(text("make system call ioctl with request ", hexadecimal(static_cast<unsigned>(request))), ENOTTY);
    }
    int available = 0;
    checked(ioctl(target->get(), FIONREAD, &available));
    caller_.store(arguments_.pointer(2), available);
    return 0;
  }

  // The kernel's own wait for a lock could not be cancelled.
  template <typename Attempt>
  int acquire(bool blocks, const Attempt& attempt) {
    for (std::chrono::microseconds pause(100); attempt() != 0; pause = std::min(2 * pause, kLongestPause)) {
      require(blocks && errno == EAGAIN, errno);
      cancellation_.sleep(pause);
    }
    return 0;
  }

  int lock_whole_file(int operation) {
    const auto target = file();
    return caller_.waiting(
        [&] { return acquire((operation & LOCK_NB) == 0, [&] { return flock(target->get(), operation | LOCK_NB); }); });
  }

  int lock_description(const OpenFile& target, int command) {
    auto record = caller_.load<struct flock>(arguments_.pointer(2));
    caller_.waiting([&] {
      return acquire(command == F_OFD_SETLKW,
                     [&] { return fcntl(target.get(), command == F_OFD_GETLK ? F_OFD_GETLK : F_OFD_SETLK, &record); });
    });
    if (command == F_OFD_GETLK) {
      caller_.store(arguments_.pointer(2), record);
    }
    return 0;
  }

  // As fcntl with F_SETLK.
  static int try_lock(int holder, const struct flock& wanted) {
    const int result = fcntl(holder, F_OFD_SETLK, &wanted);
    struct flock held = wanted;
    const bool is_javas = result != 0 && errno == EAGAIN && fcntl(holder, F_OFD_GETLK, &held) == 0 &&
                          held.l_type != F_UNLCK && is_taken_by_jvm(held.l_pid, cheri_jni_lock_covers(&held, &wanted));
    return is_javas ? 0 : result;
  }

  // As fcntl with F_GETLK.
  static int test_lock(int holder, struct flock& wanted) {
    struct flock held = wanted;
    const int result = fcntl(holder, F_OFD_GETLK, &held);
    if (result == 0 && held.l_type != F_UNLCK && is_taken_by_jvm(held.l_pid, cheri_jni_lock_covers(&held, &wanted))) {
      wanted.l_type = F_UNLCK;
    } else {
      wanted = held;
    }
    return result;
  }

  int lock_record(const OpenFile& target, int command) {
    auto record = caller_.load<struct flock>(arguments_.pointer(2));
    if (target.kind() != OpenFile::Kind::kStored) {
      refuse("lock part of a stream, a pipe or a device", EINVAL);
    }
    // The holder may be open for more than the sandbox's descriptor is, so the kernel cannot make this check.
    const int unfit_mode = record.l_type == F_WRLCK ? O_RDONLY : O_WRONLY;
    require(command == F_GETLK || record.l_type == F_UNLCK || (status_flags(target) & O_ACCMODE) != unfit_mode, EBADF);
    record.l_pid = 0;
    caller_.waiting([&] {
      if (record.l_whence == SEEK_CUR) {
        require(!__builtin_add_overflow(record.l_start, checked(lseek(target.get(), 0, SEEK_CUR)), &record.l_start),
                EOVERFLOW);
        record.l_whence = SEEK_SET;
      }
      const auto holder = table_.lock_holder(
          target, [&] { return (status_flags(target) & O_ACCMODE) != O_RDONLY || may_write_(target.get()); });
      const auto start = std::chrono::steady_clock::now();
      return acquire(command == F_SETLKW, [&] {
        // The kernel looks for deadlocks only among the locks of processes, and only when it does the waiting.
        if (command == F_SETLKW && std::chrono::steady_clock::now() - start > kLongWait) {
          log_once(table_.sandbox(),
                   "has waited long for a record lock. If that is a deadlock, the wait will not end "
                   "with EDEADLK, as it would on plain JNI or in a process sandbox.");
        }
        return command == F_GETLK ? test_lock(holder->get(), record) : try_lock(holder->get(), record);
      });
    });
    if (command == F_GETLK) {
      caller_.store(arguments_.pointer(2), record);
    }
    return 0;
  }

  static constexpr std::chrono::microseconds kLongestPause{20'000};
  static constexpr std::chrono::seconds kLongWait{1};

  DescriptorTable& table_;
  Cancellation& cancellation_;
  Caller& caller_;
  const MayWrite& may_write_;
  const CallArguments& arguments_;
};

}  // namespace

int install_pair(DescriptorTable& table, Caller& caller, std::array<int, 2> ends, int flags, GuestPointer result) {
  Descriptor second(ends[1]);
  const int first = caller.install(Descriptor(ends[0]), flags);
  try {
    caller.store(result, std::array{first, caller.install(std::move(second), flags)});
  } catch (const CallError&) {
    table.close(GuestDescriptor(first));
    throw;
  }
  return 0;
}

std::optional<std::int64_t> serve_descriptor_call(DescriptorTable& table, Cancellation& cancellation, Caller& caller,
                                                  const MayWrite& may_write, Word number,
                                                  const CallArguments& arguments) {
  return DescriptorCall(table, cancellation, caller, may_write, arguments).serve(number);
}

}  // namespace cheri_jni::system_calls
