// Usage: describe FILE
// Tells `cheri-jni scan` what an ELF file is, so that such files have one reader.
//
// The output is a list of words that each end in a NUL. The first is "damaged", "other-platform", "no-library",
// "library", or "any-unix" for a library that names no C library. For those two there follow its soname, its JNI
// symbols, an empty word, and, if it has a JNI_OnLoad, the strings that could name a class.
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdio>
#include <string>

#include "libcheri-jni/binary/elf/elf_file.h"
#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::scan {
namespace {

using enum elf::BadFile::Kind;

// The parts of glibc, and its loader.
constexpr auto kGlibc = std::to_array<std::string_view>(
    {"libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1", "ld-linux-x86-64.so.2"});

bool is_glibc(std::string_view needed) { return std::ranges::count(kGlibc, needed) != 0; }

// musl, Android and other Unixes have the same names, with other versions or none.
bool is_another_c_library(std::string_view needed) {
  const auto stem = [](std::string_view name) { return name.substr(0, name.find('.')); };
  return !is_glibc(needed) && std::ranges::count(kGlibc, stem(needed), stem) != 0;
}

bool may_be_in_class_name(unsigned char letter) {
  return std::isalnum(letter) != 0 || letter == '_' || letter == '/' || letter == '$';
}

std::string describe_library(const elf::ElfFile& library, const elf::Linkage& linkage) {
  const char* kind = std::ranges::any_of(linkage.needed, is_glibc) ? "library" : "any-unix";
  std::string words = text(kind, '\0', linkage.soname, '\0');
  const std::unordered_set<std::string> exports = library.exported_names();
  for (const std::string& name : exports) {
    if (name.starts_with("Java_") || name == "JNI_OnLoad") {
      words += name + '\0';
    }
  }
  words += '\0';
  if (exports.contains("JNI_OnLoad")) {
    library.for_each_string([&](std::string_view string) {
      const std::string_view name(std::find_if_not(string.rbegin(), string.rend(), may_be_in_class_name).base(),
                                  string.end());
      words += name.size() > 2 ? text(name, '\0') : "";
    });
  }
  return words;
}

std::string describe(int file) {
  try {
    const elf::ElfFile library(file);
    if (library.is_program()) {
      return "no-library";
    }
    const elf::Linkage linkage = library.linkage();
    return std::ranges::any_of(linkage.needed, is_another_c_library) ? "other-platform"
                                                                     : describe_library(library, linkage);
  } catch (const elf::BadFile& error) {
    return error.kind() == kDamaged ? "damaged" : (error.kind() == kOtherPlatform ? "other-platform" : "no-library");
  }
}

}  // namespace
}  // namespace cheri_jni::scan

int main(int count, char** arguments) {
  const cheri_jni::Descriptor file(count == 2 ? open(arguments[1], O_RDONLY | O_NONBLOCK) : -1);
  if (!file.is_open()) {
    return 1;
  }
  const std::string words = cheri_jni::scan::describe(file.get());
  return std::fwrite(words.data(), 1, words.size(), stdout) == words.size() && std::fflush(stdout) == 0 ? 0 : 1;
}
