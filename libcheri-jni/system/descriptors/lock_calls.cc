#include "libcheri-jni/system/descriptors/lock_calls.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>

#include <algorithm>

#include "libcheri-jni/abi/record_locks.h"
#include "libcheri-jni/system/core/jvm_locks.h"

namespace cheri_jni::system_calls {
namespace {

class LockCall {
 public:
  LockCall(TableCaller& caller, const CallArguments& arguments) : caller_(caller), arguments_(arguments) {}

  int lock_whole_file(const OpenFile& target, int operation) {
    return caller_.blocking([&] { return flock(target.get(), operation); });
  }

  int lock_description(const OpenFile& target, int command) {
    auto record = caller_.load<struct flock>(arguments_.pointer(2));
    caller_.blocking([&] { return fcntl(target.get(), command, &record); });
    if (command == F_OFD_GETLK) {
      caller_.store(arguments_.pointer(2), record);
    }
    return 0;
  }

  int lock_record(const OpenFile& target, int command) {
    auto record = caller_.load<struct flock>(arguments_.pointer(2));
    if (target.kind() != OpenFile::Kind::kStored) {
      refuse("lock part of a stream, a pipe or a device", EINVAL);
    }
    if (target.is_javas()) {
      refuse("take or test a record lock through one of Java's descriptors", EBADF);
    }
    const int flags = checked(fcntl(target.get(), F_GETFL));
    require((flags & O_PATH) == 0, EBADF);
    // The holder may be open for more than the sandbox's descriptor is, so the kernel cannot make this check.
    const int unfit_mode = record.l_type == F_WRLCK ? O_RDONLY : O_WRONLY;
    require(command == F_GETLK || record.l_type == F_UNLCK || (flags & O_ACCMODE) != unfit_mode, EBADF);
    record.l_pid = 0;
    caller_.waiting([&] {
      if (record.l_whence == SEEK_CUR) {
        require(!__builtin_add_overflow(record.l_start, checked(lseek(target.get(), 0, SEEK_CUR)), &record.l_start),
                EOVERFLOW);
        record.l_whence = SEEK_SET;
      }
      const auto holder = caller_.table().lock_holder(
          target, [&] { return (flags & O_ACCMODE) != O_RDONLY || caller_.files().policy().may_write(target.get()); });
      const auto start = std::chrono::steady_clock::now();
      return acquire(command == F_SETLKW, [&] {
        // The kernel looks for deadlocks only among the locks of processes, and only when it does the waiting.
        if (command == F_SETLKW && std::chrono::steady_clock::now() - start > kLongWait) {
          log_once(caller_.table().sandbox(),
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

 private:
  // Java may take or drop its own lock meanwhile, so the kernel cannot do the waiting.
  template <typename Attempt>
  int acquire(bool blocks, const Attempt& attempt) {
    for (std::chrono::microseconds pause(100); attempt() != 0; pause = std::min(2 * pause, kLongestPause)) {
      require(blocks && errno == EAGAIN, errno);
      caller_.cancellation().sleep(pause);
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

  static constexpr std::chrono::microseconds kLongestPause{20'000};
  static constexpr std::chrono::seconds kLongWait{1};

  TableCaller& caller_;
  const CallArguments& arguments_;
};

}  // namespace

std::optional<std::int64_t> serve_lock_call(TableCaller& caller, Word number, const CallArguments& arguments) {
  const int command = arguments.integer(1).unchecked();
  const bool is_record = command == F_GETLK || command == F_SETLK || command == F_SETLKW;
  const bool is_description = command == F_OFD_GETLK || command == F_OFD_SETLK || command == F_OFD_SETLKW;
  if (number != SYS_flock && (number != SYS_fcntl || (!is_record && !is_description))) {
    return std::nullopt;
  }
  const auto target = caller.file(arguments.integer(0));
  if (target->is_standard_stream()) {
    refuse("lock a standard stream", EINVAL);
  }
  LockCall call(caller, arguments);
  if (number == SYS_flock) {
    return call.lock_whole_file(*target, command);
  }
  return is_record ? call.lock_record(*target, command) : call.lock_description(*target, command);
}

}  // namespace cheri_jni::system_calls
