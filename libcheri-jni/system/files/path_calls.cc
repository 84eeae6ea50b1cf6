#include "libcheri-jni/system/files/path_calls.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/vfs.h>
#include <utime.h>

#include <algorithm>
#include <cstdio>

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
      case SYS_open:       return open(path(0), given.integer(1), given.integer(2));
      case SYS_openat:     return open(path_at(0), given.integer(2), given.integer(3));
      case SYS_creat:      return open(path(0), O_CREAT | O_WRONLY | O_TRUNC, given.integer(1));
      case SYS_stat:       return get_status(path(0), 0, given.pointer(1));
      case SYS_lstat:      return get_status(path(0), AT_SYMLINK_NOFOLLOW, given.pointer(1));
      case SYS_fstat:      return get_status(descriptor(0), AT_EMPTY_PATH, given.pointer(1));
      case SYS_newfstatat: return get_status(path_at(0), given.integer(3), given.pointer(2));
      case SYS_statx:      return get_extended_status(path_at(0), given.integer(2), given.integer(3), given.pointer(4));
      case SYS_statfs:     return get_volume_status(path(0), 0, given.pointer(1));
      case SYS_fstatfs:    return get_volume_status(descriptor(0), AT_EMPTY_PATH, given.pointer(1));
      case SYS_access:     return check_access(path(0), given.integer(1), 0);
      case SYS_faccessat:  return check_access(path_at(0), given.integer(2), 0);
      case SYS_faccessat2: return check_access(path_at(0), given.integer(2), given.integer(3));
      case SYS_readlink:   return read_link(path(0), given.pointer(1), given.integer(2));
      case SYS_readlinkat: return read_link(path_at(0), given.pointer(2), given.integer(3));
      case SYS_mkdir:      return make_directory(path(0), given.integer(1));
      case SYS_mkdirat:    return make_directory(path_at(0), given.integer(2));
      case SYS_rmdir:      return remove(path(0), AT_REMOVEDIR);
      case SYS_unlink:     return remove(path(0), 0);
      case SYS_unlinkat:   return remove(path_at(0), given.integer(2));
      case SYS_rename:     return rename(path(0), path(1), 0);
      case SYS_renameat:   return rename(path_at(0), path_at(2), 0);
      case SYS_renameat2:  return rename(path_at(0), path_at(2), given.integer(4));
      case SYS_link:       return link(path(0), path(1), 0);
      case SYS_linkat:     return link(path_at(0), path_at(2), given.integer(4));
      case SYS_symlink:    return make_symbolic_link(string(0), path(1));
      case SYS_symlinkat:  return make_symbolic_link(string(0), path_at(1));
      case SYS_truncate:   return truncate(path(0), given.offset(1));
      case SYS_chmod:      return change_mode(path(0), 0, given.integer(1));
      case SYS_fchmod:     return change_mode(descriptor(0), AT_EMPTY_PATH, given.integer(1));
      case SYS_fchmodat:   return change_mode(path_at(0), 0, given.integer(2));
      case kChangeModeWithFlags: return change_mode(path_at(0), given.integer(3), given.integer(2));
      case SYS_chown:      return keep_owner(path(0), 0, 1);
      case SYS_lchown:     return keep_owner(path(0), AT_SYMLINK_NOFOLLOW, 1);
      case SYS_fchown:     return keep_owner(descriptor(0), AT_EMPTY_PATH, 1);
      case SYS_fchownat:   return keep_owner(path_at(0), given.integer(4), 2);
      case SYS_utime:      return set_times(path(0), 0, times_in_seconds(given.pointer(1)));
      case SYS_utimes:     return set_times(path(0), 0, times_in_microseconds(given.pointer(1)));
      case SYS_utimensat:  return set_times_in_nanoseconds();
      case SYS_chdir:      return change_directory(path(0), 0);
      case SYS_fchdir:     return change_directory(descriptor(0), AT_EMPTY_PATH);
      case SYS_getcwd:     return get_working_directory(given.pointer(0), given.size(1));
      case SYS_umask:      return files_.exchange_mask(given.integer(0));
      default:             return std::nullopt;
    }
    // clang-format on
  }

 private:
  std::string string(std::size_t index) {
    if (auto copy = caller_.memory().read_string(arguments_.pointer(index), PATH_MAX - 1)) {
      return *copy;
    }
    throw CallError{ENAMETOOLONG};
  }

  NamedPath path(std::size_t index) { return {AT_FDCWD, string(index)}; }
  NamedPath path_at(std::size_t index) { return {arguments_.integer(index), string(index + 1)}; }

  NamedPath descriptor(std::size_t index) {
    require(arguments_.integer(index) >= 0, EBADF);
    return {arguments_.integer(index), ""};
  }

  // The file that a path and its AT_ flags name. Within a wait.
  std::shared_ptr<OpenFile> find(const NamedPath& name, int flags, Access access, Intent intent = Intent::kUse) {
    const bool is_descriptor = name.path.empty() && (flags & AT_EMPTY_PATH) != 0;
    if (is_descriptor && name.directory != AT_FDCWD) {
      return caller_.file(name.directory);
    }
    const LastLink last = (flags & AT_SYMLINK_NOFOLLOW) != 0 ? LastLink::kKeep : LastLink::kFollow;
    return std::make_shared<OpenFile>(
        files_.pin(caller_, is_descriptor ? NamedPath{AT_FDCWD, "."} : name, last, access, intent), false);
  }

  // Runs `action` on a name for the file, if the sandbox may change it.
  template <typename Action>
  int change(const NamedPath& name, int flags, const Action& action) {
    return caller_.waiting([&] {
      const auto file = find(name, flags, Access::kWrite);
      files_.authorize_change(caller_, file->get());
      return checked(action(alias_of(file->get()).c_str()));
    });
  }

  int open(const NamedPath& name, int flags, mode_t mode) {
    return caller_.waiting([&] { return files_.open(caller_, name, flags, mode); });
  }

  int get_status(const NamedPath& name, int flags, GuestPointer result) {
    caller_.store(result, caller_.waiting([&] { return find(name, flags, Access::kLook)->status(); }));
    return 0;
  }

  int get_extended_status(const NamedPath& name, int flags, unsigned wanted, GuestPointer result) {
    struct statx status{};
    caller_.waiting(
        [&] { return checked(statx(find(name, flags, Access::kLook)->get(), "", AT_EMPTY_PATH, wanted, &status)); });
    caller_.store(result, status);
    return 0;
  }

  int get_volume_status(const NamedPath& name, int flags, GuestPointer result) {
    struct statfs status{};
    caller_.waiting([&] { return checked(fstatfs(find(name, flags, Access::kLook)->get(), &status)); });
    caller_.store(result, status);
    return 0;
  }

  int check_access(const NamedPath& name, int mode, int flags) {
    const Access access = (mode & W_OK) != 0 ? Access::kWrite : ((mode & R_OK) != 0 ? Access::kRead : Access::kLook);
    return caller_.waiting([&] {
      return checked(faccessat(find(name, flags, access, Intent::kAsk)->get(), "", mode, AT_EMPTY_PATH | AT_EACCESS));
    });
  }

  std::int64_t read_link(const NamedPath& name, GuestPointer buffer, int size) {
    require(size > 0, EINVAL);
    const std::string target = caller_.waiting([&] { return files_.read_link(caller_, name); }).substr(0, size);
    caller_.memory().write(buffer, std::as_bytes(std::span(target)));
    return std::ssize(target);
  }

  int make_directory(const NamedPath& name, mode_t mode) {
    return caller_.waiting([&] {
      files_.make_directory(caller_, name, mode);
      return 0;
    });
  }

  int remove(const NamedPath& name, int flags) {
    return caller_.waiting([&] {
      const DirectoryEntry entry = files_.entry(caller_, name, Intent::kUse);
      return checked(unlinkat(entry.directory.get(), entry.name.c_str(), flags));
    });
  }

  // Both ends need the right to write, for this and for `link`, or a file could be moved to where it can be written.
  int rename(const NamedPath& old_name, const NamedPath& new_name, unsigned flags) {
    if ((flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE)) != 0) {
      refuse("rename with flags other than RENAME_NOREPLACE and RENAME_EXCHANGE", EINVAL);
    }
    return caller_.waiting([&] {
      const DirectoryEntry from = files_.entry(caller_, old_name, Intent::kUse);
      const DirectoryEntry to = files_.entry(caller_, new_name, Intent::kCreate);
      files_.ask_to_read_too(caller_, from.canonical);
      if ((flags & RENAME_EXCHANGE) != 0) {
        files_.ask_to_read_too(caller_, to.canonical);
      }
      move_entry(files_, from, to, flags);
      return 0;
    });
  }

  int link(const NamedPath& old_name, const NamedPath& new_name, int flags) {
    if ((flags & ~AT_SYMLINK_FOLLOW) != 0) {
      refuse("link with flags other than AT_SYMLINK_FOLLOW", EINVAL);
    }
    return caller_.waiting([&] {
      const auto file = find(old_name, flags == 0 ? AT_SYMLINK_NOFOLLOW : 0, Access::kWrite);
      if (!S_ISREG(file->status().st_mode)) {
        refuse("make a hard link to what is not a regular file", EPERM);
      }
      files_.ask_to_read_too(caller_, path_of(file->get()));
      const DirectoryEntry to = files_.entry(caller_, new_name, Intent::kCreate);
      return checked(
          linkat(AT_FDCWD, alias_of(file->get()).c_str(), to.directory.get(), to.name.c_str(), AT_SYMLINK_FOLLOW));
    });
  }

  int make_symbolic_link(const std::string& target, const NamedPath& name) {
    return caller_.waiting([&] {
      place_link(files_, target, files_.entry(caller_, name, Intent::kCreate));
      return 0;
    });
  }

  int truncate(const NamedPath& name, off_t length) {
    return change(name, 0, [&](const char* alias) {
      const BlockedSignals blocked_signals;
      return ::truncate(alias, length);
    });
  }

  int change_mode(const NamedPath& name, int flags, mode_t mode) {
    return change(name, flags, [&](const char* alias) {
      struct stat status{};
      checked(stat(alias, &status));
      if (!S_ISDIR(status.st_mode)) {  // There the bits only choose the group of new files.
        refuse_privileged_mode(mode);
      }
      return chmod(alias, mode & ALLPERMS);
    });
  }

  // Succeeds if it would change nothing, which is all that SQLite asks when it runs as root.
  int keep_owner(const NamedPath& name, int flags, std::size_t owner_index) {
    const struct stat status = caller_.waiting([&] { return find(name, flags, Access::kLook)->status(); });
    const auto keeps = [](int wanted, unsigned now) { return wanted == -1 || static_cast<unsigned>(wanted) == now; };
    if (!keeps(arguments_.integer(owner_index), status.st_uid) ||
        !keeps(arguments_.integer(owner_index + 1), status.st_gid)) {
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
                                           : set_times(path_at(0), arguments_.integer(3), times);
  }

  int set_times(const NamedPath& name, int flags, const FileTimes& times) {
    return change(name, flags,
                  [&](const char* alias) { return utimensat(AT_FDCWD, alias, times ? times->data() : nullptr, 0); });
  }

  int change_directory(const NamedPath& name, int flags) {
    return caller_.waiting([&] {
      files_.change_directory(find(name, flags, Access::kLook)->get());
      return 0;
    });
  }

  std::int64_t get_working_directory(GuestPointer buffer, std::size_t size) {
    const std::string terminated = files_.working_directory() + '\0';
    require(terminated.size() <= size, ERANGE);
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
  return PathCall(files, caller, arguments).serve(number);
}

}  // namespace cheri_jni::system_calls
