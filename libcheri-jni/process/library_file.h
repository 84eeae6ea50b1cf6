// What the JVM knows of a shared library without mapping it. The file's contents are hostile.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni::process {

struct Linkage {
  std::string soname;
  std::vector<std::string> needed;
};

// Empty for a file that is missing, damaged or no library, which whoever loads it will report.
Linkage read_linkage(const std::string& path);

// Reads all that it needs at once, before the library has run and could rewrite its file. Throws SetupError.
class LibraryFile {
 public:
  explicit LibraryFile(const std::string& path);

  [[nodiscard]] const std::string& path() const { return path_; }  // Absolute.
  [[nodiscard]] int descriptor() const { return file_.get(); }

  [[nodiscard]] bool exports(std::string_view name) const { return exports_.contains(std::string(name)); }

  // Finds only text that a name could be: no control characters, and no longer than kLongestString.
  [[nodiscard]] bool contains_string(std::string_view text) const;
  static constexpr std::size_t kLongestString = 1024;

 private:
  void index_strings(std::uint64_t offset, std::uint64_t size);

  std::string path_;
  Descriptor file_;
  std::unordered_set<std::string> exports_;
  std::array<std::string, 256> strings_;  // By their last byte, each with its NUL.
};

}  // namespace cheri_jni::process
