// The symbols and strings of a sandboxed library, which the JVM never maps.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <unordered_set>

#include "libcheri-jni/support/descriptor.h"

namespace cheri_jni::binary::process {

// Reads all that it needs at once, before the library has run and could rewrite its file. Throws SetupError.
class LibraryFile {
 public:
  explicit LibraryFile(const std::string& path);

  [[nodiscard]] const std::string& path() const { return path_; }  // Absolute.
  [[nodiscard]] int descriptor() const { return file_.get(); }

  [[nodiscard]] bool exports(std::string_view name) const { return exports_.contains(std::string(name)); }

  // Finds only text that a name could be: no control characters, and no longer than ElfFile::kLongestString.
  [[nodiscard]] bool contains_string(std::string_view text) const;
  [[nodiscard]] bool contains_packed_text(std::string_view text) const;

 private:
  std::string path_;
  Descriptor file_;
  std::unordered_set<std::string> exports_;
  std::array<std::string, 256> strings_;  // By their last byte, each with its NUL.
  std::string packed_text_;
};

}  // namespace cheri_jni::binary::process
