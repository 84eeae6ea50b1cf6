#include "libcheri-jni/system/files/path_calls.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/vfs.h>
#include <utime.h>

#include <algorithm>
#include <climits>
#include <cstdio>

#include "libcheri-jni/arch/system_calls.h"
#include "libcheri-jni/system/core/blocked_signals.h"
#include "libcheri-jni/system/files/link_placement.h"

namespace cheri_jni::system_calls {
namespace {

constexpr Word kChangeModeWithFlags = 452;  // fchmodat2, from Linux 6.6.

using FileTimes = std::optional<std::array<timespec, 2>>;  // Nothing means now.

class PathCall {
 public:
  PathCall(FileSystem& files, Caller& caller, const CallArguments& arguments)
      : files_(files), caller_(caller), arguments_(arguments) {}

  std::optional<std::int64_t> serve(Word number) {
    const CallArguments& given = arguments_;
    // clang-format off
    switch (number) {
      case SYS_openat:     return open(path_at(0), given.integer(2), file_mode(3));
      case SYS_fstat:      return get_status(descriptor(0), AT_EMPTY_PATH, given.pointer(1));
      case SYS_newfstatat: return get_status(path_at(0), lookup_flags(3), given.pointer(2));
      case SYS_statx:      return get_extended_status(path_at(0), lookup_flags(2), given.integer(3), given.pointer(4));
      case SYS_statfs:     return get_volume_status(path(0), 0, given.pointer(1));
      case SYS_fstatfs:    return get_volume_status(descriptor(0), AT_EMPTY_PATH, given.pointer(1));
      case SYS_faccessat:  return check_access(path_at(0), given.integer(2), 0);
      case SYS_faccessat2: return check_access(path_at(0), given.integer(2), lookup_flags(3));
      case SYS_readlinkat: return read_link(path_at(0), given.pointer(2), given.integer(3));
      case SYS_mkdirat:    return make_directory(path_at(0), file_mode(2));
      case SYS_unlinkat:   return remove(path_at(0), given.integer(2));
      case SYS_renameat2:  return rename(path_at(0), path_at(2), given.integer(4));
      case SYS_linkat:     return link(path_at(0), path_at(2), given.integer(4));
      case SYS_symlinkat:  return make_symbolic_link(string(0), path_at(1));
      case SYS_truncate:   return truncate(path(0), given.offset(1));
      case SYS_fchmod:     return change_mode(descriptor(0), AT_EMPTY_PATH, file_mode(1));
      case SYS_fchmodat:   return change_mode(path_at(0), 0, file_mode(2));
      case kChangeModeWithFlags: return change_mode(path_at(0), lookup_flags(3), file_mode(2));
      case SYS_fchown:     return keep_owner(descriptor(0), AT_EMPTY_PATH, given.integer(1), given.integer(2));
      case SYS_fchownat:   return keep_owner(path_at(0), lookup_flags(4), given.integer(2), given.integer(3));
      case arch::kUtime:   return set_times(path(0), 0, times_in_seconds(given.pointer(1)));
      case arch::kUtimes:  return set_times(path(0), 0, times_in_microseconds(given.pointer(1)));
      case SYS_utimensat:  return set_times_in_nanoseconds();
      case SYS_chdir:      return change_directory(path(0), 0);
      case SYS_fchdir:     return change_directory(descriptor(0), AT_EMPTY_PATH);
      case SYS_getcwd:     return get_working_directory(given.pointer(0), given.size(1));
      case SYS_umask:      return files_.exchange_mask(file_mode(0));
      default:             return std::nullopt;
    }
    // clang-format on
  }

 private:
  // The sandbox can change its memory at any time, so only this copy is checked and used.
  std::string string(std::size_t index) {
    if (auto copy = caller_.memory().read_string(arguments_.pointer(index), PATH_MAX - 1)) {
      return *copy;
    }
    throw CallError{ENAMETOOLONG};
  }

  CopiedPath path(std::size_t index) { return {kWorkingDirectory, string(index)}; }
  CopiedPath path_at(std::size_t index) { return {arguments_.integer(index), string(index + 1)}; }

  CopiedPath descriptor(std::size_t index) {
    require(arguments_.integer(index).between(0, INT_MAX).has_value(), EBADF);
    return {arguments_.integer(index), ""};
  }

  mode_t file_mode(std::size_t index) { return known_flags(arguments_.integer(index), ALLPERMS); }
  int lookup_flags(std::size_t index) {
    return known_flags(arguments_.integer(index), AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW);
  }

  // The file that a path and its AT_ flags name. Within a wait.
  std::shared_ptr<OpenFile> find(const CopiedPath& name, int flags, Access access, Intent intent = Intent::kUse) {
    const bool is_descriptor = name.path.empty() && (flags & AT_EMPTY_PATH) != 0;
    if (is_descriptor && name.directory != AT_FDCWD) {
      return caller_.file_to_inspect(name.directory);
    }
    const LastLink last = (flags & AT_SYMLINK_NOFOLLOW) != 0 ? LastLink::kKeep : LastLink::kFollow;
    FileSystem::Found found =
        files_.find(caller_, is_descriptor ? CopiedPath{kWorkingDirectory, "."} : name, last, access, intent);
    return found.stream ? std::make_shared<OpenFile>(*found.stream)
                        : std::make_shared<OpenFile>(std::move(found.file).release());
  }

  // Runs `action` on the file, if the sandbox may change it.
  template <typename Action>
  int change(const CopiedPath& name, int flags, const Action& action) {
    return caller_.waiting([&] {
      const auto file = find(name, flags, Access::kWrite);
      return checked(action(files_.policy().permit_change(caller_, file->underlying())));
    });
  }

  int open(const CopiedPath& name, GuestInteger<int> flags, mode_t mode) {
    return caller_.waiting([&] { return files_.open(caller_, name, flags, mode); });
  }

  int get_status(const CopiedPath& name, int flags, GuestPointer result) {
    caller_.store(result, caller_.waiting([&] { return find(name, flags, Access::kLook)->status(); }));
    return 0;
  }

  int get_extended_status(const CopiedPath& name, int flags, GuestInteger<int> wanted, GuestPointer result) {
    struct statx status{};
    caller_.waiting([&] {
      return checked(
          statx(find(name, flags, Access::kLook)->underlying(), "", AT_EMPTY_PATH, wanted.unchecked(), &status));
    });
    caller_.store(result, status);
    return 0;
  }

  int get_volume_status(const CopiedPath& name, int flags, GuestPointer result) {
    struct statfs status{};
    caller_.waiting([&] { return checked(fstatfs(find(name, flags, Access::kLook)->underlying(), &status)); });
    caller_.store(result, status);
    return 0;
  }

  int check_access(const CopiedPath& name, GuestInteger<int> wanted, int flags) {
    const int mode = wanted.unchecked();  // The kernel refuses unknown bits.
    const Access access = (mode & W_OK) != 0 ? Access::kWrite : ((mode & R_OK) != 0 ? Access::kRead : Access::kLook);
    return caller_.waiting([&] {
      return checked(::access(alias_of(find(name, flags, access, Intent::kAsk)->underlying()).c_str(), mode));
    });
  }

  std::int64_t read_link(const CopiedPath& name, GuestPointer buffer, GuestInteger<int> room) {
    const int size = require_up_to(room, INT_MAX);
    require(size > 0, EINVAL);
    const std::string target = caller_.waiting([&] { return files_.read_link(caller_, name); }).substr(0, size);
    caller_.memory().write(buffer, std::as_bytes(std::span(target)));
    return std::ssize(target);
  }

  int make_directory(const CopiedPath& name, mode_t mode) {
    return caller_.waiting([&] {
      files_.make_directory(caller_, name, mode);
      return 0;
    });
  }

  int remove(const CopiedPath& name, GuestInteger<int> flags) {
    return caller_.waiting([&] {
      const WritableEntry entry = files_.entry(caller_, name, Intent::kUse);
      return checked(unlinkat(entry->directory.get(), entry->name.c_str(), require_flags(flags, AT_REMOVEDIR)));
    });
  }

  // Both ends need the right to write, or a file could be moved to where it can be written.
  int rename(const CopiedPath& old_name, const CopiedPath& new_name, GuestInteger<int> flags) {
    if (other_flags(flags, RENAME_NOREPLACE | RENAME_EXCHANGE) != 0) {
      refuse("rename with flags other than RENAME_NOREPLACE and RENAME_EXCHANGE", EINVAL);
    }
    return caller_.waiting([&] {
      const WritableEntry from = files_.entry(caller_, old_name, Intent::kUse);
      const WritableEntry to = files_.entry(caller_, new_name, Intent::kCreate);
      require(flags != (RENAME_NOREPLACE | RENAME_EXCHANGE), EINVAL);
      PathPolicy& policy = files_.policy();
      const MovableEntry moved = policy.permit_move(caller_, from);
      if (flags == RENAME_EXCHANGE) {
        exchange_entries(policy, moved, policy.permit_move(caller_, to));
      } else {
        move_entry(policy, moved, to, flags != RENAME_NOREPLACE);
      }
      return 0;
    });
  }

  int link(const CopiedPath& old_name, const CopiedPath& new_name, GuestInteger<int> flags) {
    if (other_flags(flags, AT_SYMLINK_FOLLOW) != 0) {
      refuse("link with flags other than AT_SYMLINK_FOLLOW", EINVAL);
    }
    return caller_.waiting([&] {
      const LastLink last = flags == 0 ? LastLink::kKeep : LastLink::kFollow;
      const FileSystem::Found found = files_.find(caller_, old_name, last, Access::kWrite, Intent::kUse);
      const LinkableFile from = files_.policy().permit_link(caller_, found.path, found.file);
      const WritableEntry to = files_.entry(caller_, new_name, Intent::kCreate);
      return checked(linkat(AT_FDCWD, from->alias.c_str(), to->directory.get(), to->name.c_str(), AT_SYMLINK_FOLLOW));
    });
  }

  int make_symbolic_link(const std::string& target, const CopiedPath& name) {
    return caller_.waiting([&] {
      place_link(files_.policy(), target, files_.entry(caller_, name, Intent::kCreate));
      return 0;
    });
  }

  int truncate(const CopiedPath& name, GuestInteger<off_t> length) {
    return change(name, 0, [&](const ChangeableFile& file) {
      const BlockedSignals blocked_signals;
      return ::truncate(file->alias.c_str(), length.unchecked());
    });
  }

  int change_mode(const CopiedPath& name, int flags, mode_t mode) {
    return change(name, flags, [&](const ChangeableFile& file) {
      struct stat status{};
      checked(stat(file->alias.c_str(), &status));
      if (!S_ISDIR(status.st_mode)) {  // There the bits only choose the group of new files.
        refuse_privileged_mode(mode);
      }
      return chmod(file->alias.c_str(), mode);
    });
  }

  // Succeeds if it would change nothing, which is all that SQLite asks when it runs as root.
  int keep_owner(const CopiedPath& name, int flags, GuestInteger<int> owner, GuestInteger<int> group) {
    const struct stat status = caller_.waiting([&] { return find(name, flags, Access::kLook)->status(); });
    const auto keeps = [](GuestInteger<int> wanted, unsigned now) {
      return wanted == -1 || wanted == static_cast<int>(now);
    };
    if (!keeps(owner, status.st_uid) || !keeps(group, status.st_gid)) {
      refuse("change a file's owner or group", EPERM);
    }
    return 0;
  }

  FileTimes times_in_seconds(GuestPointer from) {
    if (from.is_null()) {
      return std::nullopt;
    }
    const auto times = caller_.load<utimbuf>(from);
    return {{{{times.actime, 0}, {times.modtime, 0}}}};
  }

  FileTimes times_in_microseconds(GuestPointer from) {
    if (from.is_null()) {
      return std::nullopt;
    }
    const auto convert = [](const timeval& time) {
      require(time.tv_usec >= 0 && time.tv_usec < 1'000'000, EINVAL);
      return timespec{time.tv_sec, time.tv_usec * 1000};
    };
    const auto times = caller_.load<std::array<timeval, 2>>(from);
    return {{convert(times[0]), convert(times[1])}};
  }

  int set_times_in_nanoseconds() {
    const GuestPointer from = arguments_.pointer(2);
    const FileTimes times = from.is_null() ? FileTimes() : caller_.load<FileTimes::value_type>(from);
    return arguments_.pointer(1).is_null() ? set_times(descriptor(0), AT_EMPTY_PATH, times)
                                           : set_times(path_at(0), lookup_flags(3), times);
  }

  int set_times(const CopiedPath& name, int flags, const FileTimes& times) {
    return change(name, flags, [&](const ChangeableFile& file) {
      return utimensat(AT_FDCWD, file->alias.c_str(), times ? times->data() : nullptr, 0);
    });
  }

  int change_directory(const CopiedPath& name, int flags) {
    return caller_.waiting([&] {
      files_.change_directory(find(name, flags, Access::kLook)->get());
      return 0;
    });
  }

  std::int64_t get_working_directory(GuestPointer buffer, GuestInteger<std::size_t> room) {
    const std::string terminated = files_.working_directory() + '\0';
    require(terminated.size() <= room.unchecked(), ERANGE);
    caller_.memory().write(buffer, std::as_bytes(std::span(terminated)));
    return std::ssize(terminated);
  }

  FileSystem& files_;
  Caller& caller_;
  const CallArguments& arguments_;
};

}  // namespace

std::optional<std::int64_t> serve_path_call(FileSystem& files, Caller& caller, Word number,
                                            const CallArguments& arguments) {
  const arch::SystemCall call = arch::portable_path_call({number, arguments.unchecked()});
  return PathCall(files, caller, CallArguments(call.words)).serve(call.number);
}

}  // namespace cheri_jni::system_calls
