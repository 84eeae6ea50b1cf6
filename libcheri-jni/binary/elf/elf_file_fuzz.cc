// Any file is either read or refused with BadFile. Seed it with a small shared library.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "libcheri-jni/binary/elf/elf_file.h"
#include "libcheri-jni/support/descriptor.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using cheri_jni::elf::ElfFile;
  const cheri_jni::Descriptor file(memfd_create("library", 0));
  if (write(file.get(), data, size) != static_cast<ssize_t>(size)) {
    std::abort();
  }
  static_cast<void>(cheri_jni::elf::read_linkage(file.get()));
  try {
    const ElfFile library(file.get());
    library.for_each_string([](std::string_view string) {
      if (string.empty() || string.size() > ElfFile::kLongestString || string.find('\0') != std::string_view::npos) {
        std::abort();
      }
    });
    static_cast<void>(library.exported_names());
    static_cast<void>(library.packed_text());
  } catch (const cheri_jni::elf::BadFile&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
