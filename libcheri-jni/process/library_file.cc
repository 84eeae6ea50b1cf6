#include "libcheri-jni/process/library_file.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <filesystem>
#include <vector>

#include "libcheri-jni/fault.h"
#include "libcheri-jni/process/warden.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::process {
namespace {

constexpr std::uint64_t kLargestTable = std::uint64_t{256} << 20;

// Reads an ELF file through its program headers, as the loader does: section headers are optional.
class ElfReader {
 public:
  ElfReader(int file, const std::string& path) : file_(file), path_(path) {
    struct stat status{};
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) {
      refuse("it is not a regular file");
    }
    size_ = static_cast<std::uint64_t>(status.st_size);
    const Elf64_Ehdr header = size_ < sizeof header ? Elf64_Ehdr{} : read<Elf64_Ehdr>(0, 1)[0];
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
      refuse("it is not an ELF file");
    }
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64 || header.e_type != ET_DYN) {
      refuse("it is not a shared library for x86-64");
    }
    std::uint64_t loaded = 0;
    for (const Elf64_Phdr& segment : read<Elf64_Phdr>(header.e_phoff, header.e_phnum)) {
      if (segment.p_type == PT_LOAD) {
        check_range(segment.p_offset, segment.p_filesz);
        loaded += segment.p_filesz;
        segments_.push_back(segment);
      } else if (segment.p_type == PT_DYNAMIC) {
        dynamic_ = read<Elf64_Dyn>(segment.p_offset, segment.p_filesz / sizeof(Elf64_Dyn));
      }
    }
    if (loaded > 2 * size_) {
      refuse("its segments overlap");
    }
  }

  [[nodiscard]] const std::vector<Elf64_Phdr>& segments() const { return segments_; }

  [[nodiscard]] std::unordered_set<std::string> exported_names() const {
    const auto names = read<char>(offset_of(dynamic(DT_STRTAB)), dynamic(DT_STRSZ));
    std::unordered_set<std::string> exported;
    std::uint64_t total = 0;
    for (const Elf64_Sym& symbol : read<Elf64_Sym>(offset_of(dynamic(DT_SYMTAB)), symbol_count())) {
      if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol.st_info) == STB_LOCAL ||
          symbol.st_name >= names.size()) {
        continue;
      }
      const std::string_view name(&names[symbol.st_name],
                                  strnlen(&names[symbol.st_name], names.size() - symbol.st_name));
      total += name.size();
      if (total > kLargestTable) {
        refuse("its symbols are too long");
      }
      // Nothing looks for C++'s symbols, of which there can be very many.
      if (!name.starts_with("_Z")) {
        exported.emplace(name);
      }
    }
    return exported;
  }

  [[nodiscard]] Linkage linkage() const {
    Linkage result;
    for (const Elf64_Dyn& entry : dynamic_) {
      if (entry.d_tag == DT_SONAME) {
        result.soname = name_at(entry.d_un.d_val);
      } else if (entry.d_tag == DT_NEEDED) {
        result.needed.push_back(name_at(entry.d_un.d_val));
      }
    }
    return result;
  }

 private:
  [[nodiscard]] std::string name_at(std::uint64_t index) const {
    const std::uint64_t offset = offset_of(dynamic(DT_STRTAB) + index);
    const auto bytes = read<char>(offset, std::min<std::uint64_t>(PATH_MAX, size_ - offset));
    return {bytes.data(), strnlen(bytes.data(), bytes.size())};
  }

  [[noreturn]] void refuse(std::string_view why) const { throw SetupError(text("cannot load ", path_, ": ", why)); }

  void check_range(std::uint64_t offset, std::uint64_t size) const {
    if (offset > size_ || size > size_ - offset) {
      refuse("it is truncated or damaged");
    }
  }

  template <typename T>
  [[nodiscard]] std::vector<T> read(std::uint64_t offset, std::uint64_t count) const {
    if (count > kLargestTable / sizeof(T)) {
      refuse("one of its tables is too large");
    }
    const std::uint64_t size = count * sizeof(T);
    check_range(offset, size);
    std::vector<T> items(count);
    if (pread(file_, items.data(), size, static_cast<off_t>(offset)) != static_cast<ssize_t>(size)) {
      refuse("it cannot be read");
    }
    return items;
  }

  [[nodiscard]] std::uint64_t dynamic(Elf64_Sxword tag) const {
    const auto entry = std::ranges::find(dynamic_, tag, &Elf64_Dyn::d_tag);
    return entry == dynamic_.end() ? 0 : entry->d_un.d_val;
  }

  [[nodiscard]] std::uint64_t offset_of(std::uint64_t address) const {
    for (const Elf64_Phdr& segment : segments_) {
      if (address != 0 && address - segment.p_vaddr < segment.p_filesz) {
        return segment.p_offset + (address - segment.p_vaddr);
      }
    }
    refuse("it has no table of symbols");
  }

  // Only the hash tables say. The GNU one has a header, a Bloom filter, buckets and chains; the last chain starts at
  // the largest bucket, and ends with an odd word.
  [[nodiscard]] std::uint64_t symbol_count() const {
    if (dynamic(DT_GNU_HASH) == 0) {
      return read<std::uint32_t>(offset_of(dynamic(DT_HASH)), 2)[1];
    }
    const std::uint64_t table = offset_of(dynamic(DT_GNU_HASH));
    const auto header = read<std::uint32_t>(table, 4);
    const std::uint64_t buckets = table + 16 + std::uint64_t{8} * header[2];
    const std::uint64_t chains = buckets + std::uint64_t{4} * header[0];
    std::uint64_t last = 0;
    for (const std::uint32_t first : read<std::uint32_t>(buckets, header[0])) {
      last = std::max<std::uint64_t>(last, first);
    }
    if (last < header[1] || last == 0) {
      return 0;
    }
    while (read<std::uint32_t>(chains + 4 * (last - header[1]), 1)[0] % 2 == 0) {
      ++last;
    }
    return last + 1;
  }

  int file_;
  const std::string& path_;
  std::uint64_t size_ = 0;
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Dyn> dynamic_;
};

bool is_control_character(char byte) { return static_cast<unsigned char>(byte) < ' '; }

}  // namespace

Linkage read_linkage(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  try {
    return ElfReader(file.get(), path).linkage();
  } catch (const SetupError&) {
    return {};
  }
}

LibraryFile::LibraryFile(const std::string& path)
    : path_(std::filesystem::absolute(path)), file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (!file_.is_open()) {
    fail_setup(text("cannot open ", path_));
  }
  const ElfReader reader(file_.get(), path_);
  exports_ = reader.exported_names();
  for (const Elf64_Phdr& segment : reader.segments()) {
    index_strings(segment.p_offset, segment.p_filesz);
  }
}

// Each piece is read with the end of the one before, for strings that span both.
void LibraryFile::index_strings(std::uint64_t offset, std::uint64_t size) {
  constexpr std::uint64_t kPiece = 64 << 10;
  std::string buffer(kLongestString + kPiece, '\0');
  for (std::uint64_t done = 0; done < size; done += kPiece) {
    const std::uint64_t overlap = done == 0 ? 0 : kLongestString;
    const ssize_t count = pread(file_.get(), buffer.data(), overlap + std::min(kPiece, size - done),
                                static_cast<off_t>(offset + done - overlap));
    for (auto end = static_cast<ssize_t>(std::max<std::uint64_t>(overlap, 1)); end < count; ++end) {
      const char* terminator = &buffer[end];
      if (*terminator != '\0' || is_control_character(terminator[-1])) {
        continue;
      }
      const char* earliest = terminator - std::min<std::size_t>(end, kLongestString);
      const char* begin = terminator - 1;
      while (begin != earliest && !is_control_character(begin[-1])) {
        --begin;
      }
      strings_[static_cast<unsigned char>(terminator[-1])].append(begin, terminator + 1);
    }
  }
}

bool LibraryFile::contains_string(std::string_view text) const {
  if (text.empty() || std::ranges::any_of(text, is_control_character)) {
    return false;
  }
  const std::string& candidates = strings_[static_cast<unsigned char>(text.back())];
  const std::string wanted(text);
  return memmem(candidates.data(), candidates.size(), wanted.c_str(), wanted.size() + 1) != nullptr;
}

}  // namespace cheri_jni::process
