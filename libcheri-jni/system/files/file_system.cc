#include "libcheri-jni/system/files/file_system.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>

#include <cstdlib>

#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/core/environment.h"
#include "libcheri-jni/system/files/forbidden.h"

namespace cheri_jni::system_calls {
namespace {

// O_TMPFILE includes O_DIRECTORY. Not O_ASYNC, which has the kernel send signals.
constexpr int kPassedOpenFlags = O_ACCMODE | O_APPEND | O_DIRECT | O_NOATIME | O_SYNC | O_TMPFILE | O_TRUNC;

// umask(2) cannot read the mask without changing it under the JVM's other threads.
mode_t read_process_mask() {
  const Descriptor file(::open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC));
  std::string status(512, '\0');
  constexpr std::string_view kLabel = "\nUmask:";
  const bool was_read = read(file.get(), status.data(), status.size()) > 0;
  const std::size_t label = was_read ? status.find(kLabel) : std::string::npos;
  return label == std::string::npos ? S_IWGRP | S_IWOTH : std::strtoul(&status[label + kLabel.size()], nullptr, 8);
}

std::string describe_access(Access access, const std::string& canonical) {
  return text(access == Access::kWrite ? "write " : "read ", canonical);
}

Request::Kind request_kind(Access access) {
  return access == Access::kWrite ? Request::Kind::kWritePath : Request::Kind::kReadPath;
}

Access access_for_flags(int flags) {
  return (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) != 0 ? Access::kWrite : Access::kRead;
}

struct stat status_of(int descriptor) {
  struct stat status{};
  checked(fstat(descriptor, &status));
  return status;
}

bool exists(const std::string& canonical) { return open_exactly(canonical, O_PATH | O_NOFOLLOW).is_open(); }
bool is_missing(const std::string& canonical) { return !exists(canonical) && errno == ENOENT; }

// Where there is one, Linux applies no umask.
bool has_default_access_list(const Descriptor& directory) {
  return getxattr(alias_of(directory.get()).c_str(), "system.posix_acl_default", nullptr, 0) > 0;
}

// Where a descriptor's link on procfs leads. The file is then checked like any other.
std::string path_to_reopen(const OpenFile& file) {
  std::string path = path_of(file.get());
  if (!path.starts_with('/') || file.status().st_nlink == 0) {
    refuse("reach a pipe, a socket or a deleted file through /proc/self/fd");
  }
  return path;
}

// Unlike a read, tee takes nothing from the FIFO. It gives 0 while there is neither data nor a writer.
bool has_writer(int fifo) {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC));
  const std::array scratch{Descriptor(ends[0]), Descriptor(ends[1])};
  return tee(fifo, scratch[1].get(), 1, SPLICE_F_NONBLOCK) != 0;
}

}  // namespace

void refuse_privileged_mode(mode_t mode) {
  if ((mode & (S_ISUID | S_ISGID)) != 0) {
    refuse("make a file set-user-ID or set-group-ID", EPERM);
  }
}

FileSystem::FileSystem(Authority& authority, Baseline& baseline, Cancellation& cancellation)
    : authority_(authority),
      baseline_(baseline),
      cancellation_(cancellation),
      jvm_mask_(read_process_mask()),
      mask_(jvm_mask_) {
  std::array<char, PATH_MAX> directory{};
  first_directory_ = getcwd(directory.data(), directory.size()) != nullptr ? directory.data() : "/";
  for (const std::string& path : authority.policy().look) {
    looks_.add(path, Access::kLook);
  }
  for (const std::string& path : authority.policy().read) {
    grants_.add(path, Access::kRead);
  }
  for (const std::string& path : authority.policy().write) {
    grants_.add(path, Access::kWrite);
  }
}

FileSystem::Location FileSystem::locate(Caller& caller, const NamedPath& name, LastLink last) {
  require(!name.path.empty(), ENOENT);
  std::string base;
  if (!name.path.starts_with('/')) {
    // A directory descriptor is only short for its path. It carries no authority.
    base = name.directory == AT_FDCWD ? working_directory() : path_of(caller.file(name.directory)->get());
    require(base.starts_with('/'), ENOTDIR);
  }
  // The links of procfs lead to the JVM's descriptors and directories.
  const auto read_link = [&](const std::string& path, int link) -> std::optional<std::string> {
    if (!is_on_procfs(link)) {
      return link_target(link);
    }
    if (const auto number = baseline_.descriptor_at(path)) {
      return caller.stream(*number) ? std::nullopt : std::optional(path_to_reopen(*caller.file(*number)));
    }
    return baseline_.read_procfs_link(path, link);
  };
  Location location{
      resolve(text(base, '/', name.path), last, read_link, [this](const std::string& path) { check_parent(path); }),
      name.path.ends_with('/') || name.path.ends_with("/."), std::nullopt};
  if (const auto number = baseline_.descriptor_at(location.canonical); number && last == LastLink::kFollow) {
    location.stream = caller.stream(*number);
    location.canonical = location.stream ? "/dev/null" : path_to_reopen(*caller.file(*number));
  }
  return location;
}

// Linux fails "missing/../file". So does this, where the sandbox could find out anyway that the directory is missing.
void FileSystem::check_parent(const std::string& canonical) {
  const bool may_look = authority_.is_learning() || grants_.covers(canonical, Access::kLook) ||
                        is_on_the_way(canonical) || looks_.names(parent_of(canonical), Access::kLook) ||
                        baseline_.allows(canonical, Access::kLook);
  if (may_look && !is_forbidden_path(canonical, Access::kLook)) {
    checked(open_exactly(canonical, O_PATH | O_DIRECTORY).get());
  }
}

// getcwd tells the names of the working directory's ancestors anyway, and realpath looks at each.
bool FileSystem::is_on_the_way(const std::string& canonical) const {
  return grants_.leads_through(canonical) || looks_.leads_through(canonical) || is_within(first_directory_, canonical);
}

FileSystem::Allowed FileSystem::authorize(Caller& caller, const std::string& canonical, Access access, Intent intent) {
  if (baseline_.is_own_process_entry(canonical, access)) {
    return Allowed::kAnything;
  }
  if (is_forbidden_path(canonical, access)) {
    refuse(describe_access(access, canonical));
  }
  if (baseline_.allows(canonical, access) || (access == Access::kLook && is_on_the_way(canonical))) {
    return Allowed::kAnything;
  }
  if (access != Access::kWrite && baseline_.is_probe(canonical)) {
    require(exists(canonical), ENOENT);
  }
  const bool is_granted = grants_.covers(canonical, access);
  if (!is_granted && access != Access::kWrite && is_zone_or_locale_file(authority_.policy(), canonical)) {
    return Allowed::kAnything;
  }
  const Allowed allowed = is_granted ? Allowed::kAnything : authorize_beyond_trees(canonical, access, intent);
  caller.ask_application(request_kind(access), canonical);
  return allowed;
}

// For what no `read` or `write` grant covers. That leaves the `look` grants, and learning.
FileSystem::Allowed FileSystem::authorize_beyond_trees(const std::string& canonical, Access access, Intent intent) {
  const bool may_look = looks_.names(canonical, Access::kLook);
  if (access == Access::kLook) {
    require(may_look || looks_.names(parent_of(canonical), Access::kLook) || authority_.learn_or_deny_look(canonical),
            EACCES);
    return Allowed::kAnything;
  }
  const bool lists = access == Access::kRead && open_exactly(canonical, O_PATH | O_DIRECTORY).is_open();
  const bool is_futile = access == Access::kWrite && intent == Intent::kUse && is_missing(canonical);
  const bool look_suffices = intent == Intent::kAsk || lists || is_futile;
  require((may_look && look_suffices) || authority_.learn_or_deny({request_kind(access), canonical, look_suffices}),
          EACCES);
  require(!is_futile, ENOENT);  // Now, as a file may appear meanwhile.
  return lists ? Allowed::kOnlyADirectory : Allowed::kAnything;
}

void FileSystem::ask_to_read_too(Caller& caller, const std::string& canonical) {
  if (caller.wants_requests() && !baseline_.is_own_process_entry(canonical, Access::kRead) &&
      !baseline_.allows(canonical, Access::kRead)) {
    caller.ask_application(Request::Kind::kReadPath, canonical);
  }
}

bool FileSystem::may_write(int descriptor) const {
  return authority_.is_learning() || grants_.covers(path_of(descriptor), Access::kWrite);
}

void FileSystem::check_file(int descriptor, const std::string& canonical, Access access) {
  if (!baseline_.is_own_process_entry(canonical, access) && is_forbidden_file(descriptor, canonical, access)) {
    refuse(describe_access(access, canonical));
  }
}

// A grant of a directory is meant for files. A terminal or another device in it needs a grant of its own.
void FileSystem::check_device(const struct stat& status, const std::string& canonical, Access access) {
  if (is_forbidden_device(status)) {
    refuse(describe_access(access, canonical));
  }
  if (S_ISCHR(status.st_mode) && !is_harmless_device(status) && !grants_.names(canonical, access)) {
    require(authority_.learn_or_deny({request_kind(access), canonical}), EACCES);
  }
}

// Not open if the file does not exist.
Descriptor FileSystem::try_pin(const Location& location, Access access) {
  if (access != Access::kWrite) {
    if (Descriptor substitute = baseline_.substitute(location.canonical); substitute.is_open()) {
      return substitute;
    }
  }
  Descriptor pinned =
      open_exactly(location.canonical, O_PATH | O_NOFOLLOW | (location.must_be_directory ? O_DIRECTORY : 0));
  if (pinned.is_open()) {
    check_file(pinned.get(), location.canonical, access);
  } else {
    require(errno == ENOENT, errno);
  }
  return pinned;
}

Descriptor FileSystem::pin(Caller& caller, const NamedPath& name, LastLink last, Access access, Intent intent) {
  const Location location = locate(caller, name, name.path.ends_with('/') ? LastLink::kFollow : last);
  authorize(caller, location.canonical, access, intent);
  Descriptor pinned = try_pin(location, access);
  require(pinned.is_open(), ENOENT);
  // A link here was swapped in since, or was not to be followed. Callers must not follow it either.
  require(last == LastLink::kKeep || !S_ISLNK(status_of(pinned.get()).st_mode), ELOOP);
  return pinned;
}

int FileSystem::open(Caller& caller, const NamedPath& name, int flags, mode_t mode) {
  if ((flags & O_PATH) != 0) {
    flags &= O_DIRECTORY | O_NOFOLLOW;  // The kernel cannot hand an O_PATH descriptor to a process sandbox.
  }
  require((flags & O_ACCMODE) != O_ACCMODE, EINVAL);
  const bool creates = (flags & O_CREAT) != 0;
  const bool exclusive = creates && (flags & O_EXCL) != 0;
  const Access access = access_for_flags(flags);
  Location location =
      locate(caller, name, exclusive || (flags & O_NOFOLLOW) != 0 ? LastLink::kKeep : LastLink::kFollow);
  if (location.stream && !exclusive && !location.must_be_directory) {
    return caller.open_stream(*location.stream, flags);
  }
  if (authorize(caller, location.canonical, access, creates ? Intent::kCreate : Intent::kUse) ==
      Allowed::kOnlyADirectory) {
    location.must_be_directory = true;
  }
  if (access == Access::kWrite && (flags & O_ACCMODE) != O_WRONLY) {
    ask_to_read_too(caller, location.canonical);
  }

  // An existing file is examined before it is opened, as opening can truncate, block or start a device.
  while (true) {
    if (const Descriptor pinned = try_pin(location, access); pinned.is_open()) {
      require(!exclusive, EEXIST);
      return reopen(caller, pinned, location.canonical, flags, mode);
    }
    require(creates, ENOENT);
    require(!location.must_be_directory, EISDIR);
    const DirectoryEntry entry = open_entry(location);
    try {
      refuse_privileged_mode(mode);
      return caller.open(creation(entry.directory, entry.name, (flags & kPassedOpenFlags) | O_CREAT | O_EXCL, mode),
                         flags);
    } catch (const CallError& error) {
      if (error.number != EEXIST) {
        throw;
      }
    }
    cancellation_.check();
  }
}

// The JVM's umask cannot be changed for one call, so what it takes away is put back afterwards.
FileOpening FileSystem::creation(const Descriptor& directory, const std::string& name, int flags, mode_t mode) const {
  FileOpening opening{text(alias_for_any_thread(directory.get()), '/', name), flags | O_NONBLOCK | O_CLOEXEC,
                      mode & (ACCESSPERMS | S_ISVTX)};
  if (const mode_t mask = mask_; (mode & (mask | jvm_mask_)) != 0 && !has_default_access_list(directory)) {
    opening.mode &= ~mask;
    opening.overrides_jvm_mask = (opening.mode & jvm_mask_) != 0;
  }
  return opening;
}

int FileSystem::reopen(Caller& caller, const Descriptor& pinned, const std::string& canonical, int flags, mode_t mode) {
  const struct stat status = status_of(pinned.get());
  require(!S_ISLNK(status.st_mode), ELOOP);
  require(!S_ISDIR(status.st_mode) || (flags & O_CREAT) == 0, EISDIR);
  check_device(status, canonical, access_for_flags(flags));
  if (S_ISFIFO(status.st_mode)) {
    return caller.install(open_fifo(pinned, flags), flags);
  }
  const int passed = flags & kPassedOpenFlags;
  if ((flags & O_TMPFILE) == O_TMPFILE) {
    refuse_privileged_mode(mode);
    return caller.open(creation(pinned, "", passed, mode), flags);
  }
  return caller.open({alias_for_any_thread(pinned.get()), passed | O_NONBLOCK | O_NOCTTY | O_CLOEXEC}, flags);
}

// A blocking open of a FIFO could not be cancelled, so each end looks for the other now and then.
Descriptor FileSystem::open_fifo(const Descriptor& pinned, int flags) {
  constexpr std::chrono::milliseconds kPause(10);
  const bool blocks = (flags & O_NONBLOCK) == 0;
  while (true) {
    Descriptor opened(::open(alias_of(pinned.get()).c_str(), (flags & kPassedOpenFlags) | O_NONBLOCK | O_CLOEXEC, 0));
    if (opened.is_open()) {
      while (blocks && (flags & O_ACCMODE) == O_RDONLY && !has_writer(opened.get()) &&
             !cancellation_.wait_until_ready(opened.get(), POLLIN, kPause)) {
      }
      return opened;
    }
    require(blocks && errno == ENXIO, errno);
    cancellation_.sleep(kPause);
  }
}

DirectoryEntry FileSystem::open_entry(const Location& location) {
  require(location.canonical != "/", EBUSY);
  Descriptor directory = open_exactly(std::string(parent_of(location.canonical)), O_PATH | O_DIRECTORY);
  check_file(checked(directory.get()), location.canonical, Access::kWrite);
  return {std::move(directory), text(name_of(location.canonical), location.must_be_directory ? "/" : ""),
          location.canonical};
}

DirectoryEntry FileSystem::entry(Caller& caller, const NamedPath& name, Intent intent) {
  const Location location = locate(caller, name, LastLink::kKeep);
  authorize(caller, location.canonical, Access::kWrite, intent);
  // The right to write to a device, as to /dev/null, is no right to remove it.
  const Descriptor existing = open_exactly(location.canonical, O_PATH | O_NOFOLLOW);
  if (const mode_t type = existing.is_open() ? status_of(existing.get()).st_mode : 0; S_ISCHR(type) || S_ISBLK(type)) {
    refuse(text("replace the device ", location.canonical));
  }
  return open_entry(location);
}

void FileSystem::authorize_change(Caller& caller, int descriptor) {
  const mode_t type = status_of(descriptor).st_mode;
  const std::string canonical = S_ISREG(type) || S_ISDIR(type) ? path_of(descriptor) : "";
  if (!canonical.starts_with('/')) {
    refuse("change the size, mode or times of what is neither a file nor a directory", EPERM);
  }
  authorize(caller, canonical, Access::kWrite, Intent::kCreate);  // It may be open and have no name.
  check_file(descriptor, canonical, Access::kWrite);
}

// Programs make each directory of a path in turn, so those on the way to a grant say that they exist, or can be made.
void FileSystem::make_directory(Caller& caller, const NamedPath& name, mode_t mode) {
  const Location location = locate(caller, name, LastLink::kKeep);
  if (exists(location.canonical)) {
    authorize(caller, location.canonical, Access::kLook, Intent::kUse);
    throw CallError{EEXIST};
  }
  if (grants_.leads_through(location.canonical, Access::kWrite)) {
    caller.ask_application(Request::Kind::kWritePath, location.canonical);
  } else {
    authorize(caller, location.canonical, Access::kWrite, Intent::kCreate);
  }
  const DirectoryEntry entry = open_entry(location);
  const FileOpening terms = creation(entry.directory, entry.name, 0, mode);
  checked(mkdir(terms.path.c_str(), terms.mode));
  if (terms.overrides_jvm_mask) {
    // With no slash at the end, which would follow a link that has been swapped in.
    const std::string made(name_of(entry.canonical));
    const Descriptor pinned(
        checked(openat(entry.directory.get(), made.c_str(), O_PATH | O_NOFOLLOW | O_DIRECTORY | O_CLOEXEC)));
    chmod(alias_of(pinned.get()).c_str(), terms.mode | (status_of(pinned.get()).st_mode & S_ISGID));
  }
}

std::string FileSystem::read_link(Caller& caller, const NamedPath& name) {
  const Descriptor link = pin(caller, name, LastLink::kKeep, Access::kLook, Intent::kUse);
  require(S_ISLNK(status_of(link.get()).st_mode), EINVAL);
  if (!is_on_procfs(link.get())) {
    return link_target(link.get());
  }
  if (auto target = baseline_.read_procfs_link(path_of(link.get()), link.get())) {
    return *target;
  }
  refuse(text("read the link ", path_of(link.get())));
}

bool FileSystem::would_redirect_grant(const std::string& canonical) const {
  Grants named;
  for (const std::string& path : authority_.policy().named_paths) {
    named.add(path, Access::kLook);
  }
  return named.leads_through(canonical) || grants_.leads_through(canonical) || baseline_.is_writable_root(canonical);
}

// It follows the directory if that is moved.
std::string FileSystem::working_directory() {
  const std::lock_guard lock(mutex_);
  if (working_directory_ == nullptr) {
    return first_directory_;
  }
  require(working_directory_->status().st_nlink > 0, ENOENT);
  return path_of(working_directory_->get());
}

void FileSystem::change_directory(int directory) {
  require(directory >= 0, ENOTDIR);
  // Looking up "." takes the right to search, as chdir does.
  auto pinned =
      std::make_shared<OpenFile>(Descriptor(checked(openat(directory, ".", O_PATH | O_DIRECTORY | O_CLOEXEC))), false);
  const std::lock_guard lock(mutex_);
  working_directory_.swap(pinned);
}

}  // namespace cheri_jni::system_calls
