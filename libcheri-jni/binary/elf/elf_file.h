// Reads a shared library without mapping it. The file is hostile, and may change while it is read.
#pragma once

#include <elf.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "libcheri-jni/support/setup_error.h"

namespace cheri_jni::elf {

// The message is the cause alone, as "it is not an ELF file".
class BadFile : public SetupError {
 public:
  enum class Kind : std::uint8_t { kOtherPlatform, kNoLibrary, kDamaged };

  BadFile(Kind kind, const std::string& cause) : SetupError(cause), kind_(kind) {}
  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

// What a library says of itself, and of the libraries that it needs.
struct Linkage {
  std::string soname;  // Empty if it has none.
  std::vector<std::string> needed;
  std::vector<std::string> search_paths;  // DT_RPATH and DT_RUNPATH, as they are written.
};

// Goes by the program headers, as the dynamic loader does, since section headers are optional. All of it may throw
// BadFile.
class ElfFile {
 public:
  static constexpr std::size_t kLongestString = 1024;

  // The descriptor must stay open while this is used.
  explicit ElfFile(int file);

  // A position-independent program has a library's format, but dlopen refuses it.
  [[nodiscard]] bool is_program() const { return (dynamic(DT_FLAGS_1) & DF_1_PIE) != 0; }

  [[nodiscard]] Linkage linkage() const;

  // Leaves out C++'s mangled names, which nothing looks for, and of which there can be very many.
  [[nodiscard]] std::unordered_set<std::string> exported_names() const;

  // Gives each text that would be loaded, has no control character and ends in a NUL. Of a longer one, it gives the
  // last kLongestString bytes.
  void for_each_string(const std::function<void(std::string_view)>& take) const;

  // Rust and Go put no NUL after a string. If the file has code of theirs, this gives the runs of ASCII in its data,
  // with a NUL between them. Otherwise it gives nothing.
  [[nodiscard]] std::string packed_text() const;

 private:
  template <typename T>
  [[nodiscard]] std::vector<T> read(std::uint64_t offset, std::uint64_t count) const;
  void read_dynamic_table(const Elf64_Phdr& segment);

  [[nodiscard]] std::uint64_t dynamic(Elf64_Sxword tag) const;  // 0 if there is none.
  [[nodiscard]] std::uint64_t offset_of(std::uint64_t address) const;
  [[nodiscard]] std::string string_at(std::uint64_t offset) const;
  [[nodiscard]] std::uint64_t symbol_count() const;

  int file_;
  std::uint64_t size_ = 0;
  std::vector<Elf64_Phdr> segments_;  // Those that are loaded. Each lies within the file.
  std::vector<Elf64_Dyn> dynamic_;
};

// Nothing for a file that is missing, damaged or no library for this machine, which whoever loads it will report.
std::optional<Linkage> read_linkage(int file);
std::optional<Linkage> read_linkage(const std::string& path);

}  // namespace cheri_jni::elf
