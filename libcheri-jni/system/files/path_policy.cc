#include "libcheri-jni/system/files/path_policy.h"

#include <fcntl.h>
#include <linux/limits.h>

#include <algorithm>
#include <cstdlib>

#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/files/forbidden.h"
#include "libcheri-jni/system/files/zone_files.h"

namespace cheri_jni::system_calls {
namespace {

std::string describe_access(Access access, const std::string& canonical) {
  return text(access == Access::kWrite ? "write " : "read ", canonical);
}

Request::Kind request_kind(Access access) {
  return access == Access::kWrite ? Request::Kind::kWritePath : Request::Kind::kReadPath;
}

Access access_for_flags(int flags) {
  return (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) != 0 ? Access::kWrite : Access::kRead;
}

bool exists(const std::string& canonical) { return open_exactly(canonical, O_PATH | O_NOFOLLOW).is_open(); }
bool is_missing(const std::string& canonical) { return !exists(canonical) && errno == ENOENT; }

// Where a descriptor's link on procfs leads. The file is then checked like any other.
std::string path_to_reopen(const OpenFile& file) {
  std::string path = path_of(file.get());
  if (!path.starts_with('/') || file.status().st_nlink == 0) {
    refuse("reach a pipe, a socket or a deleted file through /proc/self/fd");
  }
  return path;
}

// Where a library may find out, with no grant, that a file does not exist. The names there are no secret.
bool is_in_system_directory(const std::string& canonical) {
  constexpr auto kPlaces = std::to_array<std::string_view>(
      {"/dev", "/etc", "/lib", "/lib64", "/opt", "/proc", "/run", "/sys", "/usr", "/var/run"});
  return std::ranges::any_of(kPlaces, [&](std::string_view place) { return is_within(canonical, place); });
}

// Whether other programs are likely to keep their sockets under it.
bool is_shared_directory(const std::string& canonical) {
  const char* home = std::getenv("HOME");
  struct stat status{};
  return stat(canonical.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         (parent_of(canonical) == "/" || (status.st_mode & S_ISVTX) != 0 || is_within(canonical, "/run") ||
          is_within(canonical, "/var/run") || (home != nullptr && is_within(home, canonical)));
}

// An inode's number is used again once its file is deleted. No sandbox can set a socket's times.
auto socket_identity(const struct stat& status) {
  return std::tuple(status.st_dev, status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

bool is_terminal_of_jvm(const std::string& canonical) {
  return std::ranges::any_of(std::array{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO},
                             [&](int stream) { return isatty(stream) != 0 && path_of(stream) == canonical; });
}

}  // namespace

std::shared_ptr<OpenFile> file_behind_link(Caller& caller, GuestDescriptor number) {
  try {
    return caller.file_to_inspect(number);
  } catch (CallError& error) {
    error.number = error.number == EBADF && error.refused.empty() ? ENOENT : error.number;
    throw;
  }
}

PathPolicy::PathPolicy(Authority& authority, Baseline& baseline) : authority_(authority), baseline_(baseline) {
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

ResolvedPath PathPolicy::resolve(Caller& caller, const std::string& absolute, LastLink last) {
  // The links of procfs lead to the JVM's descriptors and directories.
  const auto read_link = [&](const std::string& path, int link) -> std::optional<std::string> {
    if (!is_on_procfs(link)) {
      return link_target(link);
    }
    if (const auto number = baseline_.descriptor_at(path)) {
      const auto file = file_behind_link(caller, *number);
      return file->is_standard_stream() ? std::nullopt : std::optional(path_to_reopen(*file));
    }
    return baseline_.read_procfs_link(path, link);
  };
  Location location{
      system_calls::resolve(absolute, last, read_link, [this](const std::string& path) { check_parent(path); }),
      absolute.ends_with('/') || absolute.ends_with("/."), std::nullopt};
  if (const auto number = baseline_.descriptor_at(location.canonical); number && last == LastLink::kFollow) {
    const auto file = file_behind_link(caller, *number);
    location.stream = file->is_standard_stream() ? std::optional(file->stream()) : std::nullopt;
    location.canonical = location.stream ? "/dev/null" : path_to_reopen(*file);
  }
  return ResolvedPath(std::move(location));
}

// Linux fails "missing/../file". So does this, where the sandbox could find out anyway that the directory is missing.
void PathPolicy::check_parent(const std::string& canonical) {
  const bool may_look = authority_.is_learning() || grants_.covers(canonical, Access::kLook) ||
                        is_on_the_way(canonical) || looks_.names(parent_of(canonical), Access::kLook) ||
                        baseline_.allows(canonical, Access::kLook);
  if (may_look && !is_forbidden_path(canonical, Access::kLook)) {
    checked(open_exactly(canonical, O_PATH | O_DIRECTORY).get());
  }
}

// getcwd tells the names of the working directory's ancestors anyway, and realpath looks at each.
bool PathPolicy::is_on_the_way(const std::string& canonical) const {
  return grants_.leads_through(canonical) || looks_.leads_through(canonical) || is_within(first_directory_, canonical);
}

PermittedPath PathPolicy::permit(Caller& caller, const ResolvedPath& path, Access access, Intent intent) {
  return permit_use(caller, {path->canonical, path->must_be_directory, access}, intent);
}

PermittedOpen PathPolicy::permit_open(Caller& caller, const ResolvedPath& path, int flags) {
  const Access access = access_for_flags(flags);
  PermittedPath permitted = permit(caller, path, access, (flags & O_CREAT) != 0 ? Intent::kCreate : Intent::kUse);
  if (access == Access::kWrite && (flags & O_ACCMODE) != O_WRONLY) {
    ask_to_read_too(caller, path->canonical);
  }
  return PermittedOpen({std::move(permitted), flags});
}

// Programs make each directory of a path in turn, so those on the way to a grant say that they exist, or can be made.
PermittedPath PathPolicy::permit_new_directory(Caller& caller, const ResolvedPath& path) {
  if (exists(path->canonical)) {
    static_cast<void>(permit(caller, path, Access::kLook, Intent::kUse));
    throw CallError{EEXIST};
  }
  if (grants_.leads_through(path->canonical, Access::kWrite)) {
    return approved(caller.ask_application(Request::Kind::kWritePath, path->canonical),
                    {path->canonical, path->must_be_directory, Access::kWrite});
  }
  return permit(caller, path, Access::kWrite, Intent::kCreate);
}

// The application is not asked about what needs no grant.
PermittedPath PathPolicy::permit_use(Caller& caller, PathUse use, Intent intent) {
  const std::string& canonical = use.canonical;
  const Access access = use.access;
  if (baseline_.is_own_process_entry(canonical, access)) {
    return PermittedPath(std::move(use));
  }
  if (is_forbidden_path(canonical, access)) {
    refuse(describe_access(access, canonical));
  }
  if (baseline_.allows(canonical, access) || (access == Access::kLook && is_on_the_way(canonical))) {
    return PermittedPath(std::move(use));
  }
  if (const std::string name = name_to_grant(canonical, access); name != canonical) {
    if (access != Access::kLook) {
      static_cast<void>(permit_use(caller, {name, false, access}, intent));
    }
    return PermittedPath(std::move(use));
  }
  if (access != Access::kWrite && baseline_.is_probe(canonical)) {
    require(exists(canonical), ENOENT);
  }
  if (!grants_.covers(canonical, access)) {
    if (access != Access::kWrite && is_zone_or_locale_file(authority_.policy(), canonical)) {
      return PermittedPath(std::move(use));
    }
    require(intent == Intent::kCreate || !is_in_system_directory(canonical) || !is_missing(canonical), ENOENT);
    // No sandbox can put a link on the way to a grant, so one that has changed was changed by its owner.
    const Grants present = access == Access::kWrite ? Grants() : grants_.through_present_links();
    if (!present.covers(canonical, access) && (access != Access::kLook || !present.leads_through(canonical))) {
      use = permit_beyond_trees(use, intent);
    }
  }
  const Approval approval = caller.ask_application(request_kind(access), canonical);
  return approved(approval, std::move(use));
}

// For what no `read` or `write` grant covers. That leaves the `look` grants, and learning.
PathUse PathPolicy::permit_beyond_trees(PathUse use, Intent intent) {
  const std::string& canonical = use.canonical;
  const bool may_look = looks_.names(canonical, Access::kLook);
  if (use.access == Access::kLook) {
    require(may_look || looks_.names(parent_of(canonical), Access::kLook) || authority_.learn_or_deny_look(canonical),
            EACCES);
    return use;
  }
  const bool lists = use.access == Access::kRead && open_exactly(canonical, O_PATH | O_DIRECTORY).is_open();
  const bool is_futile = intent == Intent::kUse && is_missing(canonical);
  const bool look_suffices = intent == Intent::kAsk || lists || is_futile;
  require((may_look && look_suffices) || authority_.learn_or_deny({request_kind(use.access), canonical, look_suffices}),
          EACCES);
  // A file may appear, or take the directory's place, before the path is used.
  require(!is_futile, ENOENT);
  use.must_be_directory |= lists;
  return use;
}

// To the application, write does not include read.
void PathPolicy::ask_to_read_too(Caller& caller, const std::string& canonical) {
  if (caller.wants_requests() && !baseline_.is_own_process_entry(canonical, Access::kRead) &&
      !baseline_.allows(canonical, Access::kRead)) {
    static_cast<void>(caller.ask_application(Request::Kind::kReadPath, canonical));
  }
}

std::optional<PinnedFile> PathPolicy::pin(const PermittedPath& path) {
  if (path->access != Access::kWrite) {
    if (Descriptor substitute = baseline_.substitute(path->canonical); substitute.is_open()) {
      return PinnedFile(std::move(substitute));
    }
  }
  Descriptor pinned = open_exactly(path->canonical, O_PATH | O_NOFOLLOW | (path->must_be_directory ? O_DIRECTORY : 0));
  if (!pinned.is_open()) {
    require(errno == ENOENT, errno);
    return std::nullopt;
  }
  check_file_system(pinned.get(), path);
  return PinnedFile(std::move(pinned));
}

WritableEntry PathPolicy::pin_directory_of(const PermittedPath& path) {
  require(path->access == Access::kWrite, EACCES);
  require(path->canonical != "/", EBUSY);
  Descriptor directory = open_exactly(std::string(parent_of(path->canonical)), O_PATH | O_DIRECTORY);
  check_file_system(checked(directory.get()), path);
  return WritableEntry(
      {std::move(directory), text(name_of(path->canonical), path->must_be_directory ? "/" : ""), path->canonical});
}

void PathPolicy::check_file_system(int descriptor, const PermittedPath& path) {
  if (!baseline_.is_own_process_entry(path->canonical, path->access) &&
      is_forbidden_file(descriptor, path->canonical, path->access)) {
    refuse(describe_access(path->access, path->canonical));
  }
}

// A terminal's number changes from run to run, so the JVM's own is granted as /dev/tty, and one that the sandbox has
// made as /dev/ptmx.
std::string PathPolicy::name_to_grant(const std::string& canonical, Access access) {
  if (!canonical.starts_with("/dev/") || grants_.names(canonical, access)) {
    return canonical;
  }
  if (is_terminal_of_jvm(canonical)) {
    return "/dev/tty";
  }
  const std::lock_guard lock(mutex_);
  const auto found = own_terminals_.find(canonical);
  return found != own_terminals_.end() && !found->second.expired() ? "/dev/ptmx" : canonical;
}

void PathPolicy::note_own_terminal(unsigned index, const std::shared_ptr<OpenFile>& master) {
  const std::lock_guard lock(mutex_);
  own_terminals_.insert_or_assign(text("/dev/pts/", index), master);
}

// A grant of a directory is meant for files. A terminal or another device in it needs a grant of its own.
mode_t PathPolicy::check_device(int descriptor, const PermittedPath& path) {
  struct stat status{};
  checked(fstat(descriptor, &status));
  if (is_forbidden_device(status)) {
    refuse(describe_access(path->access, path->canonical));
  }
  if (S_ISCHR(status.st_mode) && !is_harmless_device(status)) {
    const std::string name = name_to_grant(path->canonical, path->access);
    require(grants_.names(name, path->access) || authority_.learn_or_deny({request_kind(path->access), name}), EACCES);
  }
  return status.st_mode;
}

OpenableFile PathPolicy::permit_device(const PermittedPath& path, PinnedFile file) {
  const mode_t type = check_device(file->get(), path);
  require(!S_ISLNK(type), ELOOP);
  return OpenableFile({std::move(file).release(), type});
}

// As for a new file, since it may be open and have no name.
PermittedPath PathPolicy::permit_opened(Caller& caller, int descriptor, const std::string& canonical, int flags) {
  PermittedPath path = permit_use(caller, {canonical, false, access_for_flags(flags)}, Intent::kCreate);
  if ((flags & O_ACCMODE) == O_RDWR) {
    ask_to_read_too(caller, canonical);
  }
  check_file_system(descriptor, path);
  check_device(descriptor, path);
  return path;
}

void PathPolicy::note_own_socket(const WritableEntry& entry) {
  constexpr std::size_t kMostRemembered = 4096;
  struct stat status{};
  const std::lock_guard lock(mutex_);
  if (own_sockets_.size() < kMostRemembered &&
      fstatat(entry->directory.get(), entry->name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) {
    own_sockets_.insert(socket_identity(status));
  }
}

// A socket can lead to a service that does anything, as Docker's does. Whoever grants /tmp or /run for files does not
// mean those, and a sandbox could move one from there. So under such a policy, each needs a grant of its own.
PinnedFile PathPolicy::permit_socket(const PermittedPath& path, const PinnedFile& file) {
  require(path->access == Access::kWrite, EACCES);
  struct stat status{};
  checked(fstat(file->get(), &status));
  require(S_ISSOCK(status.st_mode), ECONNREFUSED);
  const auto is_own = [&] {
    const std::lock_guard lock(mutex_);
    return own_sockets_.contains(socket_identity(status));
  };
  if (!grants_.names(path->canonical, Access::kWrite) && !is_own() &&
      grants_.any_root(Access::kWrite, is_shared_directory)) {
    require(authority_.learn_or_deny({Request::Kind::kWritePath, path->canonical}), EACCES);
  }
  return PinnedFile(duplicate_from(file->get(), 0));
}

ChangeableFile PathPolicy::permit_change(Caller& caller, int descriptor) {
  const mode_t type = mode_of(descriptor);
  const std::string canonical = S_ISREG(type) || S_ISDIR(type) ? path_of(descriptor) : "";
  if (!canonical.starts_with('/')) {
    refuse("change the size, mode or times of what is neither a file nor a directory", EPERM);
  }
  // As for a new file, since it may be open and have no name.
  check_file_system(descriptor, permit_use(caller, {canonical, false, Access::kWrite}, Intent::kCreate));
  return ChangeableFile({alias_of(descriptor)});
}

MovableEntry PathPolicy::permit_move(Caller& caller, const WritableEntry& entry) {
  ask_to_read_too(caller, entry->canonical);
  return MovableEntry(&entry);
}

// The old name needs the right to write too, or a file could be linked to where it can be written.
LinkableFile PathPolicy::permit_link(Caller& caller, const PermittedPath& path, const PinnedFile& file) {
  require(path->access == Access::kWrite, EACCES);
  if (!S_ISREG(mode_of(file->get()))) {
    refuse("make a hard link to what is not a regular file", EPERM);
  }
  ask_to_read_too(caller, path_of(file->get()));
  return LinkableFile({alias_of(file->get())});
}

bool PathPolicy::may_write(int descriptor) const {
  return authority_.is_learning() || grants_.covers(path_of(descriptor), Access::kWrite);
}

bool PathPolicy::would_redirect_grant(const std::string& canonical) const {
  Grants named;
  for (const std::string& path : authority_.policy().named_paths) {
    named.add(path, Access::kLook);
  }
  return named.leads_through(canonical) || grants_.leads_through(canonical) || baseline_.is_writable_root(canonical);
}

}  // namespace cheri_jni::system_calls
