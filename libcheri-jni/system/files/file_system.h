// One instance's working directory and umask, and the steps that open and create its files. path_policy.h has the
// checks.
#pragma once

#include <fcntl.h>

#include <mutex>
#include <string>

#include "libcheri-jni/system/core/cancellation.h"
#include "libcheri-jni/system/files/path_policy.h"

namespace cheri_jni::system_calls {

inline constexpr GuestDescriptor kWorkingDirectory(static_cast<Word>(AT_FDCWD));

// A path as the sandbox gave it, copied out of its memory.
struct CopiedPath {
  GuestDescriptor directory;  // Or AT_FDCWD.
  std::string path;
};

// Throws EPERM if a file with this mode would run as its owner or group.
void refuse_privileged_mode(mode_t mode);

// Thread-safe. Whatever takes a Caller may block, and throws CallError.
class FileSystem {
 public:
  FileSystem(Authority& authority, Baseline& baseline, Cancellation& cancellation);

  PathPolicy& policy() { return policy_; }

  // These give the sandbox's new descriptor. The first resolves and permits, and then calls the second.
  int open(Caller& caller, const CopiedPath& name, GuestInteger<int> wanted, mode_t mode);
  int open(Caller& caller, const PermittedOpen& use, mode_t mode);

  // Resolves, permits and pins a file that exists.
  struct Found {
    PermittedPath path;
    PinnedFile file;
    std::optional<int> stream;  // As in Location.
  };
  Found find(Caller& caller, const CopiedPath& name, LastLink last, Access access, Intent intent);

  // The same, for a name to create, remove or rename.
  WritableEntry entry(Caller& caller, const CopiedPath& name, Intent intent);

  // For Unix sockets. The first pins one that the sandbox may connect or send to.
  Descriptor find_socket(Caller& caller, const std::string& path);
  void bind_socket(Caller& caller, int socket, const std::string& path);

  void make_directory(Caller& caller, const CopiedPath& name, mode_t mode);
  std::string read_link(Caller& caller, const CopiedPath& name);

  // On plain JNI a change would also affect Java. These log once that it does not.
  void change_directory(int directory);
  mode_t exchange_mask(mode_t mask);

  std::string working_directory();

 private:
  ResolvedPath resolve(Caller& caller, const CopiedPath& name, LastLink last);
  int open_existing(Caller& caller, const OpenableFile& file, int flags, mode_t mode);
  int create(Caller& caller, const WritableEntry& entry, int flags, mode_t mode);

  // What makes a file in `directory` with the sandbox's umask in place of the JVM's.
  [[nodiscard]] FileOpening creation(const Descriptor& directory, const std::string& name, int flags,
                                     mode_t mode) const;

  const std::string_view sandbox_;
  Baseline& baseline_;
  Cancellation& cancellation_;
  PathPolicy policy_;
  const mode_t jvm_mask_;
  std::atomic<mode_t> mask_;
  std::mutex mutex_;
  std::shared_ptr<OpenFile> working_directory_;  // Null until it changes.
};

}  // namespace cheri_jni::system_calls
