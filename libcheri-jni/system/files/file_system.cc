#include "libcheri-jni/system/files/file_system.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include "libcheri-jni/support/kernel_facts.h"
#include "libcheri-jni/support/text.h"
#include "libcheri-jni/system/files/forbidden.h"
#include "libcheri-jni/system/files/link_placement.h"

namespace cheri_jni::system_calls {
namespace {

// O_TMPFILE includes O_DIRECTORY. Not O_ASYNC, which has the kernel send signals.
constexpr int kPassedOpenFlags =
    O_ACCMODE | O_APPEND | O_DIRECT | O_NOATIME | O_SYNC | O_TMPFILE | O_TRUNC | O_NONBLOCK;
constexpr int kKnownOpenFlags = kPassedOpenFlags | O_CLOEXEC | O_CREAT | O_EXCL | O_NOFOLLOW;
constexpr int kKnownPathFlags = O_PATH | O_CLOEXEC | O_DIRECTORY | O_NOFOLLOW;

bool is_exclusive(int flags) { return (flags & O_CREAT) != 0 && (flags & O_EXCL) != 0; }

// umask(2) cannot read the mask without changing it under the JVM's other threads.
mode_t read_jvm_mask() {
  return number_after("\nUmask:", read_facts(AT_FDCWD, "/proc/thread-self/status"), 8).value_or(S_IWGRP | S_IWOTH);
}

// Where there is one, Linux applies no umask.
bool has_default_access_list(const Descriptor& directory) {
  return getxattr(alias_of(directory.get()).c_str(), "system.posix_acl_default", nullptr, 0) > 0;
}

}  // namespace

void refuse_privileged_mode(mode_t mode) {
  if ((mode & (S_ISUID | S_ISGID)) != 0) {
    refuse("make a file set-user-ID or set-group-ID", EPERM);
  }
}

FileSystem::FileSystem(Authority& authority, Baseline& baseline, Cancellation& cancellation)
    : sandbox_(authority.policy().name),
      baseline_(baseline),
      cancellation_(cancellation),
      policy_(authority, baseline),
      jvm_mask_(read_jvm_mask()),
      mask_(jvm_mask_) {}

ResolvedPath FileSystem::resolve(Caller& caller, const CopiedPath& name, LastLink last) {
  require(!name.path.empty(), ENOENT);
  // getpid gives the JVM's ID, so the library means itself by that.
  static const std::string& own_directory = *new std::string(text("/proc/", getpid()));
  if (is_within(name.path, own_directory)) {
    return policy_.resolve(caller, "/proc/self" + name.path.substr(own_directory.size()), last);
  }
  std::string base;
  if (!name.path.starts_with('/')) {
    // A directory descriptor is only short for its path. It carries no authority.
    base = name.directory == AT_FDCWD ? working_directory()
                                      : path_of(caller.file_to_inspect(name.directory)->underlying());
    require(base.starts_with('/'), ENOTDIR);
  }
  return policy_.resolve(caller, text(base, '/', name.path), last);
}

int FileSystem::open(Caller& caller, const CopiedPath& name, GuestInteger<int> wanted, mode_t mode) {
  const int flags = known_flags(wanted, known_flags(wanted, O_PATH) != 0 ? kKnownPathFlags : kKnownOpenFlags);
  if ((flags & O_PATH) != 0) {
    const LastLink last = (flags & O_NOFOLLOW) != 0 ? LastLink::kKeep : LastLink::kFollow;
    Descriptor pinned = find(caller, name, last, Access::kLook, Intent::kUse).file.release();
    require((flags & O_DIRECTORY) == 0 || S_ISDIR(mode_of(pinned.get())), ENOTDIR);
    if (last == LastLink::kFollow) {  // So that F_GETFL shows no O_NOFOLLOW.
      pinned = Descriptor(checked(::open(alias_of(pinned.get()).c_str(), flags | O_CLOEXEC, 0)));
    }
    return caller.install(std::move(pinned), flags);  // Each use of it is checked as its path would be.
  }
  require((flags & O_ACCMODE) != O_ACCMODE, EINVAL);
  const bool follows = !is_exclusive(flags) && (flags & O_NOFOLLOW) == 0;
  const ResolvedPath path = resolve(caller, name, follows ? LastLink::kFollow : LastLink::kKeep);
  if (const std::optional<int> stream = path->stream; stream && !path->must_be_directory) {
    return caller.open_stream(*stream, flags);  // Each read and write on it is checked.
  }
  return open(caller, policy_.permit_open(caller, path, flags), mode);
}

int FileSystem::open(Caller& caller, const PermittedOpen& use, mode_t mode) {
  const int flags = use->flags;
  // Another process may create the file between the two attempts.
  while (true) {
    if (std::optional<PinnedFile> pinned = policy_.pin(use->path)) {
      require(!is_exclusive(flags), EEXIST);
      return open_existing(caller, policy_.permit_device(use->path, std::move(*pinned)), flags, mode);
    }
    require((flags & O_CREAT) != 0, ENOENT);
    require(!use->path->must_be_directory, EISDIR);
    try {
      return create(caller, policy_.pin_directory_of(use->path), flags, mode);
    } catch (const CallError& error) {
      if (error.number != EEXIST) {
        throw;
      }
    }
    cancellation_.check();
  }
}

int FileSystem::open_existing(Caller& caller, const OpenableFile& file, int flags, mode_t mode) {
  require(!S_ISDIR(file->type) || (flags & O_CREAT) == 0, EISDIR);
  const int passed = flags & kPassedOpenFlags;
  const std::string alias = alias_of(file->pinned.get());
  if (S_ISFIFO(file->type)) {
    // The wait for the other end can be endless, so the two descriptors that it holds count as the sandbox's.
    const std::array shares{DescriptorShare::take(), DescriptorShare::take()};
    return caller.install(
        Descriptor(cancellation_.blocking([&] { return ::open(alias.c_str(), passed | O_CLOEXEC, 0); })), flags);
  }
  if ((flags & O_TMPFILE) == O_TMPFILE) {
    refuse_privileged_mode(mode);
    return caller.open(PermittedOpening(creation(file->pinned, "", passed, mode)), flags);
  }
  return caller.open(PermittedOpening({alias, passed}), flags);
}

int FileSystem::create(Caller& caller, const WritableEntry& entry, int flags, mode_t mode) {
  refuse_privileged_mode(mode);
  const int passed = (flags & kPassedOpenFlags) | O_CREAT | O_EXCL;
  return caller.open(PermittedOpening(creation(entry->directory, entry->name, passed, mode)), flags);
}

// The JVM's umask cannot be changed for one call, so what it takes away is put back afterwards.
FileOpening FileSystem::creation(const Descriptor& directory, const std::string& name, int flags, mode_t mode) const {
  FileOpening opening{text(alias_of(directory.get()), '/', name), flags, mode & (ACCESSPERMS | S_ISVTX)};
  if (const mode_t mask = mask_; (mode & (mask | jvm_mask_)) != 0 && !has_default_access_list(directory)) {
    opening.mode &= ~mask;
    opening.overrides_jvm_mask = (opening.mode & jvm_mask_) != 0;
  }
  return opening;
}

FileSystem::Found FileSystem::find(Caller& caller, const CopiedPath& name, LastLink last, Access access,
                                   Intent intent) {
  const ResolvedPath resolved = resolve(caller, name, name.path.ends_with('/') ? LastLink::kFollow : last);
  PermittedPath path = policy_.permit(caller, resolved, access, intent);
  std::optional<PinnedFile> file = policy_.pin(path);
  if (!file) {
    throw CallError{ENOENT};
  }
  // A link here was swapped in since, or was not to be followed. Callers must not follow it either.
  require(last == LastLink::kKeep || !S_ISLNK(mode_of((*file)->get())), ELOOP);
  return {std::move(path), std::move(*file), resolved->stream};
}

WritableEntry FileSystem::entry(Caller& caller, const CopiedPath& name, Intent intent) {
  const PermittedPath path = policy_.permit(caller, resolve(caller, name, LastLink::kKeep), Access::kWrite, intent);
  // The right to write to a device, as to /dev/null, is no right to remove it.
  const Descriptor existing = open_exactly(path->canonical, O_PATH | O_NOFOLLOW);
  if (const mode_t type = existing.is_open() ? mode_of(existing.get()) : 0; S_ISCHR(type) || S_ISBLK(type)) {
    refuse(text("replace the device ", path->canonical));
  }
  return policy_.pin_directory_of(path);
}

void FileSystem::make_directory(Caller& caller, const CopiedPath& name, mode_t mode) {
  const WritableEntry entry =
      policy_.pin_directory_of(policy_.permit_new_directory(caller, resolve(caller, name, LastLink::kKeep)));
  const FileOpening terms = creation(entry->directory, entry->name, 0, mode);
  checked(mkdir(terms.path.c_str(), terms.mode));
  if (terms.overrides_jvm_mask) {
    // With no slash at the end, which would follow a link that has been swapped in.
    const std::string made(name_of(entry->canonical));
    const Descriptor pinned(
        checked(openat(entry->directory.get(), made.c_str(), O_PATH | O_NOFOLLOW | O_DIRECTORY | O_CLOEXEC)));
    chmod(alias_of(pinned.get()).c_str(), terms.mode | (mode_of(pinned.get()) & S_ISGID));
  }
}

Descriptor FileSystem::find_socket(Caller& caller, const std::string& path) {
  const Found found = find(caller, {kWorkingDirectory, path}, LastLink::kFollow, Access::kWrite, Intent::kUse);
  return policy_.permit_socket(found.path, found.file).release();
}

// The socket's name is the text that bind was given, so that should be the library's own. It is used only if it is seen
// to lead to the checked directory, while no sandbox can change where it leads.
void FileSystem::bind_socket(Caller& caller, int socket, const std::string& path) {
  const WritableEntry place = entry(caller, {kWorkingDirectory, path}, Intent::kCreate);
  struct stat wanted{};
  checked(fstat(place->directory.get(), &wanted));
  fchmod(socket, ACCESSPERMS & ~mask_);  // The file gets this mode.
  with_links_in_place([&] {
    for (const std::string& name : {path, place->canonical, text(alias_of(place->directory.get()), '/', place->name)}) {
      sockaddr_un address{AF_UNIX, {}};
      const std::string directory = name.substr(0, name.rfind('/') + 1) + '.';
      struct stat found{};
      if (name.size() <= sizeof address.sun_path && !has_parent_component(name) && name_of(name) == place->name &&
          stat(directory.c_str(), &found) == 0 && found.st_dev == wanted.st_dev && found.st_ino == wanted.st_ino) {
        name.copy(address.sun_path, name.size());
        checked(bind(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address));
        policy_.note_own_socket(place);  // Before a sandbox can move another's there.
        if (name != path) {
          log_once(sandbox_, printable(text("bound the socket ", path, ", whose address will read as ", name, '.')));
        }
        return;
      }
    }
    refuse(text("bind a socket to ", path), ENAMETOOLONG);
  });
}

std::string FileSystem::read_link(Caller& caller, const CopiedPath& name) {
  if (const auto number = baseline_.descriptor_at(resolve(caller, name, LastLink::kKeep)->canonical)) {
    return path_of(file_behind_link(caller, *number)->underlying());
  }
  const Descriptor link = find(caller, name, LastLink::kKeep, Access::kLook, Intent::kUse).file.release();
  require(S_ISLNK(mode_of(link.get())), EINVAL);
  if (!is_on_procfs(link.get())) {
    return link_target(link.get());
  }
  if (auto target = baseline_.read_procfs_link(path_of(link.get()), link.get())) {
    return *target;
  }
  refuse(text("read the link ", path_of(link.get())));
}

// It follows the directory if that is moved.
std::string FileSystem::working_directory() {
  const std::lock_guard lock(mutex_);
  if (working_directory_ == nullptr) {
    return policy_.first_directory();
  }
  require(working_directory_->status().st_nlink > 0, ENOENT);
  return path_of(working_directory_->get());
}

void FileSystem::change_directory(int directory) {
  require(directory >= 0, ENOTDIR);
  // Looking up "." takes the right to search, as chdir does.
  auto pinned =
      std::make_shared<OpenFile>(Descriptor(checked(openat(directory, ".", O_PATH | O_DIRECTORY | O_CLOEXEC))));
  if (struct stat jvms{}; stat(".", &jvms) == 0 && pinned->identity() != OpenFile::Identity(jvms.st_dev, jvms.st_ino)) {
    log_unshared_change(sandbox_, "changed its working directory");
  }
  const std::lock_guard lock(mutex_);
  working_directory_.swap(pinned);
}

mode_t FileSystem::exchange_mask(mode_t mask) {
  if ((mask & ACCESSPERMS) != jvm_mask_) {
    log_unshared_change(sandbox_, "changed its umask");
  }
  return mask_.exchange(mask & ACCESSPERMS);
}

}  // namespace cheri_jni::system_calls
