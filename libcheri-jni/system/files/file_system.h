// One instance's view of the file system. Every path that a sandbox names is checked here.
#pragma once

#include <mutex>
#include <string>

#include "libcheri-jni/policy/authority.h"
#include "libcheri-jni/system/core/caller.h"
#include "libcheri-jni/system/core/cancellation.h"
#include "libcheri-jni/system/files/baseline.h"
#include "libcheri-jni/system/files/paths.h"

namespace cheri_jni::system_calls {

// A path as the sandbox gave it, copied.
struct NamedPath {
  int directory;  // The sandbox's descriptor, or AT_FDCWD.
  std::string path;
};

// A name in a directory, to create, remove or rename. Those calls do not follow it if it is a link.
struct DirectoryEntry {
  Descriptor directory;
  std::string name;
  std::string canonical;
};

// What a call wants with a path.
enum class Intent : std::uint8_t {
  kUse,     // The file must exist.
  kCreate,  // It need not.
  kAsk,     // Only to know whether it could be used.
};

// Throws EPERM if a file with this mode would run as its owner or group.
void refuse_privileged_mode(mode_t mode);

// Thread-safe. Whatever takes a Caller may block, and throws CallError.
class FileSystem {
 public:
  FileSystem(Authority& authority, Baseline& baseline, Cancellation& cancellation);

  // Gives the sandbox's new descriptor.
  int open(Caller& caller, const NamedPath& name, int flags, mode_t mode);

  // Opens with O_PATH, so that the file that was checked is the one that is used.
  Descriptor pin(Caller& caller, const NamedPath& name, LastLink last, Access access, Intent intent);

  // Needs the right to write.
  DirectoryEntry entry(Caller& caller, const NamedPath& name, Intent intent);

  // For a call that has the right to write and also reveals the file. To the application, write does not include read.
  void ask_to_read_too(Caller& caller, const std::string& canonical);

  // By the policy alone, and with no denial.
  [[nodiscard]] bool may_write(int descriptor) const;

  // Throws unless the sandbox may change the open file's mode and times: having it open to read is not enough.
  void authorize_change(Caller& caller, int descriptor);

  void make_directory(Caller& caller, const NamedPath& name, mode_t mode);
  std::string read_link(Caller& caller, const NamedPath& name);

  // Whether a link at `canonical` would change what the policy grants, to any sandbox, in later instances and runs.
  [[nodiscard]] bool would_redirect_grant(const std::string& canonical) const;

  std::string working_directory();
  void change_directory(int directory);
  mode_t exchange_mask(mode_t mask) { return mask_.exchange(mask & ACCESSPERMS); }

 private:
  // What may be at a path by the time that it is opened.
  enum class Allowed : bool { kOnlyADirectory, kAnything };

  struct Location {
    std::string canonical;
    bool must_be_directory;
    std::optional<int> stream;  // If it leads to one of the JVM's standard streams. `canonical` is then /dev/null.
  };

  Location locate(Caller& caller, const NamedPath& name, LastLink last);
  void check_parent(const std::string& canonical);
  [[nodiscard]] bool is_on_the_way(const std::string& canonical) const;
  Allowed authorize(Caller& caller, const std::string& canonical, Access access, Intent intent);
  Allowed authorize_beyond_trees(const std::string& canonical, Access access, Intent intent);
  void check_file(int descriptor, const std::string& canonical, Access access);
  void check_device(const struct stat& status, const std::string& canonical, Access access);
  Descriptor try_pin(const Location& location, Access access);
  DirectoryEntry open_entry(const Location& location);
  int reopen(Caller& caller, const Descriptor& pinned, const std::string& canonical, int flags, mode_t mode);
  Descriptor open_fifo(const Descriptor& pinned, int flags);

  // What makes a file in `directory` with the sandbox's umask in place of the JVM's.
  [[nodiscard]] FileOpening creation(const Descriptor& directory, const std::string& name, int flags,
                                     mode_t mode) const;

  Authority& authority_;
  Baseline& baseline_;
  Cancellation& cancellation_;
  Grants grants_;
  Grants looks_;  // Each is for one path, and not for a tree.
  std::string first_directory_;
  const mode_t jvm_mask_;
  std::atomic<mode_t> mask_;
  std::mutex mutex_;
  std::shared_ptr<OpenFile> working_directory_;  // Null until it changes.
};

}  // namespace cheri_jni::system_calls
