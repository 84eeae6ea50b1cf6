// The symbols and strings of a sandboxed library, which the JVM never maps.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "libcheri-jni/binary/elf/elf_file.h"
#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni::binary {

// Reads all that it needs at once, before the library has run and could rewrite its file. It keeps the file open, so
// that a restart finds it even if it has been deleted.
class LibraryFile {
 public:
  // A library that it needs, however indirectly, and that is not the system's.
  struct Dependency {
    std::string path;
    elf::Linkage linkage;
  };

  // Throws SetupError.
  static std::shared_ptr<const LibraryFile> open(const std::string& path);
  explicit LibraryFile(const std::string& path);
  LibraryFile(const std::string& path, Descriptor file);  // Nothing need be at the path.

  [[nodiscard]] const std::string& path() const { return path_; }  // Absolute.
  [[nodiscard]] int descriptor() const { return file_.get(); }
  [[nodiscard]] const elf::Linkage& linkage() const { return linkage_; }

  // Each comes after one that needs it.
  [[nodiscard]] const std::vector<Dependency>& dependencies() const { return dependencies_; }

  // Whether it or a dependency asks the dynamic loader for a library of this name.
  [[nodiscard]] bool needs(std::string_view name) const { return needed_names_.contains(std::string(name)); }

  // Those of them that the loader will not find, unless they have been loaded before.
  [[nodiscard]] const std::unordered_set<std::string>& missing_names() const { return missing_names_; }

  // As dlsym does, these also look in dependencies, but only in those that JNI could enter.
  [[nodiscard]] bool exports(std::string_view name) const { return exports_.contains(std::string(name)); }
  [[nodiscard]] const std::unordered_set<std::string>& exported_names() const { return exports_; }

  // Finds only text that a name could be: no control characters, and no longer than ElfFile::kLongestString.
  [[nodiscard]] bool contains_string(std::string_view text) const;
  [[nodiscard]] bool contains_packed_text(std::string_view text) const;

 private:
  void add_contents(const elf::ElfFile& file, std::unordered_set<std::string> exports);
  void add_dependencies();
  void add_dependency(const std::string& name, const std::vector<std::string>& directories, bool is_direct);

  std::string path_;
  Descriptor file_;
  elf::Linkage linkage_;
  std::vector<Dependency> dependencies_;
  std::unordered_set<std::string> needed_names_;
  std::unordered_set<std::string> missing_names_;
  std::unordered_set<std::string> exports_;
  std::array<std::string, 256> strings_;  // By their last byte, each with its NUL.
  std::string packed_text_;
};

// The name by which other libraries ask the dynamic loader for the one at `path`.
std::string link_name(const std::string& path, const elf::Linkage& linkage);

// False for a library that only serves others.
bool has_jni_functions(const std::unordered_set<std::string>& exported_names);

}  // namespace cheri_jni::binary
