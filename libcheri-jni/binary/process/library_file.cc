#include "libcheri-jni/binary/process/library_file.h"

#include <fcntl.h>

#include <cstring>
#include <filesystem>

#include "libcheri-jni/binary/elf/elf_file.h"
#include "libcheri-jni/binary/process/fork_server.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::binary::process {

LibraryFile::LibraryFile(const std::string& path)
    : path_(std::filesystem::absolute(path)), file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (!file_.is_open()) {
    fail_setup(text("cannot open ", path_));
  }
  try {
    const elf::ElfFile library(file_.get());
    exports_ = library.exported_names();
    library.for_each_string([&](std::string_view string) {
      strings_[static_cast<unsigned char>(string.back())].append(string).push_back('\0');
    });
    packed_text_ = library.packed_text();
  } catch (const elf::BadFile& error) {
    throw SetupError(text("cannot load ", path_, ": ", error.what()));
  }
}

bool LibraryFile::contains_string(std::string_view text) const {
  if (text.empty() || text.find('\0') != std::string_view::npos) {
    return false;
  }
  const std::string& candidates = strings_[static_cast<unsigned char>(text.back())];
  const std::string wanted(text);
  return memmem(candidates.data(), candidates.size(), wanted.c_str(), wanted.size() + 1) != nullptr;
}

bool LibraryFile::contains_packed_text(std::string_view text) const {
  return !text.empty() && memmem(packed_text_.data(), packed_text_.size(), text.data(), text.size()) != nullptr;
}

}  // namespace cheri_jni::binary::process
