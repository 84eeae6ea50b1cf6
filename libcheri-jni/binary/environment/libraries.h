// The shared libraries that a sandbox class may load with no grant.
#pragma once

#include <sys/stat.h>

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "libcheri-jni/binary/elf/elf_file.h"
#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/system/files/grants.h"

namespace cheri_jni::binary {

// They are its own, the system's, those that its own need, directly or not, and those that it may mean to dlopen: the
// ones on its search path, beside its own, or written since the JVM started. Those last may be someone else's, so a
// strict sandbox needs a grant for them. Outside the system's directories, a file counts only if it is a shared library
// by its content. Queries take canonical paths. Thread-safe.
class Libraries {
 public:
  explicit Libraries(bool is_strict);

  // Where the sandbox could have made a file itself.
  void add_writable_place(const std::string& path);

  // Borrows `file`.
  void add(const std::string& path, int file);

  // A library that is needed, as by one of its own.
  void add_need(const std::string& name);

  // Directories, separated by colons, that the loader will search. $ORIGIN stands for `origin`.
  void add_search_path(std::string_view directories, std::string_view origin);

  [[nodiscard]] bool allows(const std::string& path, system_calls::Access access);

  // The library that was added or allowed as `path`, if any, open with O_PATH. It may have been deleted since.
  Descriptor find_own(const std::string& path);

  // Whether the loader tries `path` on its way through a search path.
  [[nodiscard]] bool is_loader_probe(const std::string& path) const;

 private:
  bool allows_by_content(const std::string& path);
  [[nodiscard]] bool is_where_dlopen_may_look(const std::string& path, const struct stat& status) const;
  void keep(const std::string& path, Descriptor pinned);
  void note_needs(const std::string& path, const elf::Linkage& object);

  const bool is_strict_;
  system_calls::Grants system_directories_;

  std::mutex mutex_;
  system_calls::Grants writable_;
  std::map<std::string, int> own_;
  std::map<std::string, uid_t, std::less<>> own_directories_;  // With the owner of its own library there.
  std::map<std::string, Descriptor> kept_;                     // For after a restart.
  std::set<std::string, std::less<>> needed_names_;
  system_calls::Grants own_paths_;  // As they were given, with their links.
  system_calls::Grants search_directories_;
};

}  // namespace cheri_jni::binary
