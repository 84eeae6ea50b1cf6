// Every check on a path that a sandbox names. Each step takes what the one before gave, and nothing else makes that:
//
//   resolve -> ResolvedPath -> permit -> PermittedPath -> pin -> PinnedFile -> permit_device -> OpenableFile
//
// To pin a file is to open it with O_PATH, so that the file that was checked is the one that is used.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "libcheri-jni/policy/authority.h"
#include "libcheri-jni/system/core/caller.h"
#include "libcheri-jni/system/files/baseline.h"
#include "libcheri-jni/system/files/paths.h"

namespace cheri_jni::system_calls {

// What a call wants with a path.
enum class Intent : std::uint8_t {
  kUse,     // The file must exist.
  kCreate,  // It need not.
  kAsk,     // Only to know whether it could be used.
};

struct Location {
  std::string canonical;
  bool must_be_directory;
  std::optional<int> stream;  // If it leads to one of the JVM's standard streams. `canonical` is then /dev/null.
};

struct PathUse {
  std::string canonical;
  bool must_be_directory;
  Access access;
};

// A name in a directory, to create, remove or rename. Those calls do not follow it if it is a link.
struct NameInDirectory {
  Descriptor directory;
  std::string name;
  std::string canonical;
};

struct OpenTerms {
  Descriptor pinned;
  mode_t type;
};

class PathPolicy;
using ResolvedPath = Verified<Location, PathPolicy>;
using PermittedPath = Verified<PathUse, PathPolicy>;
using PinnedFile = Verified<Descriptor, PathPolicy>;
using OpenableFile = Verified<OpenTerms, PathPolicy>;
using WritableEntry = Verified<NameInDirectory, PathPolicy>;
using MovableEntry = Verified<const WritableEntry*, PathPolicy>;

struct OpenUse {
  PermittedPath path;
  int flags;
};
using PermittedOpen = Verified<OpenUse, PathPolicy>;

// Each holds a name, from `alias_of`, for a file that its caller keeps open.
struct FileToChange {
  std::string alias;
};
struct FileToLink {
  std::string alias;
};
using ChangeableFile = Verified<FileToChange, PathPolicy>;
using LinkableFile = Verified<FileToLink, PathPolicy>;

// For one instance. Thread-safe. Whatever takes a Caller may block. All throw CallError.
class PathPolicy {
 public:
  PathPolicy(Authority& authority, Baseline& baseline);

  // `absolute` is the host's own copy.
  ResolvedPath resolve(Caller& caller, const std::string& absolute, LastLink last);

  // These compare the path with the grants, and ask the application.
  PermittedPath permit(Caller& caller, const ResolvedPath& path, Access access, Intent intent);
  PermittedOpen permit_open(Caller& caller, const ResolvedPath& path, int flags);
  PermittedPath permit_new_directory(Caller& caller, const ResolvedPath& path);

  // These check the file system that the file, or its directory, is on. `pin` gives nothing if the file does not exist.
  std::optional<PinnedFile> pin(const PermittedPath& path);
  WritableEntry pin_directory_of(const PermittedPath& path);

  // Checks the file's type, before it is opened: opening can truncate, block or start a device.
  OpenableFile permit_device(const PermittedPath& path, PinnedFile file);

  // The checks of an open with `flags`, for a file that is open already at `canonical`.
  PermittedPath permit_opened(Caller& caller, int descriptor, const std::string& canonical, int flags);

  // Checks a Unix socket, to connect or send to it, and gives it pinned.
  PinnedFile permit_socket(const PermittedPath& path, const PinnedFile& file);

  // What the sandbox has made itself needs no grant of its own name.
  void note_own_socket(const WritableEntry& entry);
  void note_own_terminal(unsigned index, const std::shared_ptr<OpenFile>& master);

  // To change an open file's mode, size or times. Having it open to read is not enough.
  ChangeableFile permit_change(Caller& caller, int descriptor);

  // A new name reveals a file, so the application is also asked about reading it.
  MovableEntry permit_move(Caller& caller, const WritableEntry& entry);
  LinkableFile permit_link(Caller& caller, const PermittedPath& path, const PinnedFile& file);

  // By the policy alone, and with no denial.
  [[nodiscard]] bool may_write(int descriptor) const;

  // Whether a link at `canonical` would change what the policy grants, to any sandbox, in later instances and runs.
  [[nodiscard]] bool would_redirect_grant(const std::string& canonical) const;

  // The JVM's working directory when the instance first used a path.
  [[nodiscard]] const std::string& first_directory() const { return first_directory_; }

 private:
  void check_parent(const std::string& canonical);
  [[nodiscard]] bool is_on_the_way(const std::string& canonical) const;
  PermittedPath permit_use(Caller& caller, PathUse use, Intent intent);
  PathUse permit_beyond_trees(PathUse use, Intent intent);
  static PermittedPath approved(Approval /*approval*/, PathUse use) { return PermittedPath(std::move(use)); }
  void ask_to_read_too(Caller& caller, const std::string& canonical);
  void check_file_system(int descriptor, const PermittedPath& path);
  mode_t check_device(int descriptor, const PermittedPath& path);
  std::string name_to_grant(const std::string& canonical, Access access);

  Authority& authority_;
  Baseline& baseline_;
  Grants grants_;
  Grants looks_;  // Each is for one path, and not for a tree.
  std::string first_directory_;
  std::mutex mutex_;
  std::set<std::tuple<dev_t, ino_t, time_t, long>> own_sockets_;  // With the time when each was made.
  std::map<std::string, std::weak_ptr<OpenFile>> own_terminals_;  // Their masters.
};

// The file that /proc/self/fd/NUMBER leads to. Throws ENOENT if the number is closed.
std::shared_ptr<OpenFile> file_behind_link(Caller& caller, GuestDescriptor number);

}  // namespace cheri_jni::system_calls
