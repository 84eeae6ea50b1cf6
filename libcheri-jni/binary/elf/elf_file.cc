// Only ElfFile::read touches the file. It checks each range and copies it, so a value cannot change once it is checked.
#include "libcheri-jni/binary/elf/elf_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <cstring>

#include "libcheri-jni/arch/elf.h"
#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::elf {
namespace {

using enum BadFile::Kind;

// These bound the memory and time that a forged file can cost.
constexpr std::uint64_t kLargestTable = std::uint64_t{256} << 20;
constexpr std::uint64_t kMostDynamicEntries = 512;

void check_header(const Elf64_Ehdr& header) {
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    throw BadFile(kDamaged, "it is not an ELF file");
  }
  const bool is_for_this_machine =
      header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_ident[EI_DATA] == ELFDATA2LSB &&
      (header.e_ident[EI_OSABI] == ELFOSABI_SYSV || header.e_ident[EI_OSABI] == ELFOSABI_GNU) &&
      header.e_machine == arch::kElfMachine;
  if (!is_for_this_machine || header.e_type != ET_DYN) {
    throw BadFile(is_for_this_machine ? kNoLibrary : kOtherPlatform,
                  text("it is not a shared library for ", arch::kElfMachineName));
  }
}

void check_range(std::uint64_t offset, std::uint64_t size, std::uint64_t file_size) {
  if (offset > file_size || size > file_size - offset) {
    throw BadFile(kDamaged, "it is truncated or damaged");
  }
}

// One bit for each of 64 bytes. Machine code is full of short strings, which a loop over bytes would mispredict.
constexpr std::size_t kMarkedBytes = 64;
struct Marks {
  std::uint64_t nuls;
  std::uint64_t control_characters;
};

Marks marks_of(const char* bytes) {
  using Bytes __attribute__((ext_vector_type(kMarkedBytes))) = unsigned char;
  using Bits __attribute__((ext_vector_type(kMarkedBytes))) = bool;
  Bytes vector;
  std::memcpy(&vector, bytes, sizeof vector);
  return {std::bit_cast<std::uint64_t>(__builtin_convertvector(vector == 0, Bits)),
          std::bit_cast<std::uint64_t>(__builtin_convertvector(vector < ' ', Bits))};
}

}  // namespace

template <typename T>
std::vector<T> ElfFile::read(std::uint64_t offset, std::uint64_t count) const {
  if (count > kLargestTable / sizeof(T)) {
    throw BadFile(kDamaged, "one of its tables is too large");
  }
  const std::uint64_t size = count * sizeof(T);
  check_range(offset, size, size_);
  std::vector<T> items(count);
  if (pread(file_, items.data(), size, static_cast<off_t>(offset)) != static_cast<ssize_t>(size)) {
    throw BadFile(kDamaged, "it cannot be read");
  }
  return items;
}

ElfFile::ElfFile(int file) : file_(file) {
  struct stat status{};
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) {
    throw BadFile(kNoLibrary, "it is not a regular file");
  }
  size_ = static_cast<std::uint64_t>(status.st_size);
  const Elf64_Ehdr header = size_ < sizeof header ? Elf64_Ehdr{} : read<Elf64_Ehdr>(0, 1)[0];
  check_header(header);
  std::optional<Elf64_Phdr> dynamic_segment;
  std::uint64_t loaded = 0;
  for (const Elf64_Phdr& segment : read<Elf64_Phdr>(header.e_phoff, header.e_phnum)) {
    if (segment.p_type == PT_LOAD && segment.p_filesz != 0) {
      check_range(segment.p_offset, segment.p_filesz, size_);
      segments_.push_back(segment);
      loaded += segment.p_filesz;
    } else if (segment.p_type == PT_DYNAMIC && segment.p_filesz != 0) {
      dynamic_segment = segment;
    }
    if (loaded > 2 * size_) {
      throw BadFile(kDamaged, "its segments overlap");
    }
  }
  if (dynamic_segment) {
    read_dynamic_table(*dynamic_segment);
  }
  // So it is with a file that holds only debugging information.
  if (dynamic(DT_STRTAB) == 0) {
    throw BadFile(kNoLibrary, "it has no table of symbols");
  }
}

void ElfFile::read_dynamic_table(const Elf64_Phdr& segment) {
  const std::uint64_t count = std::min(segment.p_filesz / sizeof(Elf64_Dyn), kMostDynamicEntries);
  dynamic_ = read<Elf64_Dyn>(offset_of(segment.p_vaddr), count);
  dynamic_.erase(std::ranges::find(dynamic_, DT_NULL, &Elf64_Dyn::d_tag), dynamic_.end());
  if (dynamic_.size() == kMostDynamicEntries) {
    throw BadFile(kDamaged, "one of its tables is too large");
  }
}

// The loader takes the last, too.
std::uint64_t ElfFile::dynamic(Elf64_Sxword tag) const {
  const auto entry = std::ranges::find(dynamic_.rbegin(), dynamic_.rend(), tag, &Elf64_Dyn::d_tag);
  return entry == dynamic_.rend() ? 0 : entry->d_un.d_val;
}

std::uint64_t ElfFile::offset_of(std::uint64_t address) const {
  for (const Elf64_Phdr& segment : segments_) {
    if (address != 0 && address - segment.p_vaddr < segment.p_filesz) {
      return segment.p_offset + (address - segment.p_vaddr);
    }
  }
  throw BadFile(kDamaged, "it has no table of symbols");
}

std::string ElfFile::string_at(std::uint64_t offset) const {
  const auto bytes = read<char>(offset, std::min<std::uint64_t>(PATH_MAX, size_ - offset));
  return {bytes.begin(), std::ranges::find(bytes, '\0')};
}

Linkage ElfFile::linkage() const {
  const std::uint64_t names = dynamic(DT_STRTAB);
  Linkage result;
  for (const Elf64_Dyn& entry : dynamic_) {
    const auto name = [&] { return string_at(offset_of(names + entry.d_un.d_val)); };
    if (entry.d_tag == DT_SONAME) {
      result.soname = name();
    } else if (entry.d_tag == DT_NEEDED) {
      result.needed.push_back(name());
    } else if (entry.d_tag == DT_RPATH || entry.d_tag == DT_RUNPATH) {
      result.search_paths.push_back(name());
    }
  }
  return result;
}

// Only the hash tables say. The GNU one has a header, a Bloom filter, buckets and chains. The last chain starts at the
// largest bucket, and ends with an odd word.
std::uint64_t ElfFile::symbol_count() const {
  if (dynamic(DT_GNU_HASH) == 0) {
    return read<std::uint32_t>(offset_of(dynamic(DT_HASH)), 2)[1];
  }
  struct GnuHash {
    std::uint32_t bucket_count, first_symbol, filter_words, filter_shift;
  };
  const std::uint64_t table = offset_of(dynamic(DT_GNU_HASH));
  const GnuHash header = read<GnuHash>(table, 1)[0];
  const std::uint64_t buckets = table + sizeof header + sizeof(std::uint64_t) * header.filter_words;
  const std::uint64_t chains = buckets + sizeof(std::uint32_t) * header.bucket_count;
  std::uint64_t last = 0;
  for (const std::uint32_t first : read<std::uint32_t>(buckets, header.bucket_count)) {
    last = std::max<std::uint64_t>(last, first);
  }
  if (last < header.first_symbol || last == 0) {
    return 0;
  }
  while (last <= kLargestTable / sizeof(Elf64_Sym) &&
         read<std::uint32_t>(chains + sizeof(std::uint32_t) * (last - header.first_symbol), 1)[0] % 2 == 0) {
    ++last;
  }
  return last + 1;
}

std::unordered_set<std::string> ElfFile::exported_names() const {
  const auto names = read<char>(offset_of(dynamic(DT_STRTAB)), dynamic(DT_STRSZ));
  std::unordered_set<std::string> exported;
  std::uint64_t total = 0;
  for (const Elf64_Sym& symbol : read<Elf64_Sym>(offset_of(dynamic(DT_SYMTAB)), symbol_count())) {
    if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol.st_info) == STB_LOCAL || symbol.st_name >= names.size()) {
      continue;
    }
    const std::string_view name(&names[symbol.st_name], strnlen(&names[symbol.st_name], names.size() - symbol.st_name));
    total += name.size();
    if (total > kLargestTable) {
      throw BadFile(kDamaged, "its symbols are too long");
    }
    if (!name.starts_with("_Z")) {
      exported.emplace(name);
    }
  }
  return exported;
}

void ElfFile::for_each_string(const std::function<void(std::string_view)>& take) const {
  constexpr std::uint64_t kPiece = 64 << 10;
  static_assert(kLongestString % kMarkedBytes == 0);
  for (const Elf64_Phdr& segment : segments_) {
    for (std::uint64_t done = 0; done < segment.p_filesz; done += kPiece) {
      // Each piece is read with the end of the one before, for strings that span both.
      const std::size_t overlap = done == 0 ? 0 : kLongestString;
      auto bytes = read<char>(segment.p_offset + done - overlap, overlap + std::min(kPiece, segment.p_filesz - done));
      bytes.resize((bytes.size() + kMarkedBytes - 1) / kMarkedBytes * kMarkedBytes, '\n');
      std::size_t run_start = 0;  // After the last control character before `first`.
      for (std::size_t first = 0; first < bytes.size(); first += kMarkedBytes) {
        const auto [nuls, controls] = marks_of(&bytes[first]);
        const auto after_last = [&](std::uint64_t bits) {
          return bits != 0 ? first + std::bit_width(bits) : run_start;
        };
        const std::uint64_t after_text = ~controls << 1 | (run_start != first ? 1 : 0);
        for (std::uint64_t ends = first < overlap ? 0 : nuls & after_text; ends != 0; ends &= ends - 1) {
          const std::size_t end = first + std::countr_zero(ends);
          const std::size_t size = std::min(end - after_last(controls & (ends - 1) & ~ends), kLongestString);
          take({&bytes[end - size], size});
        }
        run_start = after_last(controls);
      }
    }
  }
}

std::string ElfFile::packed_text() const {
  constexpr std::uint64_t kPiece = 64 << 10;
  constexpr std::uint64_t kLongestMark = 32;
  constexpr std::size_t kShortestRun = 4;
  // Older linkers put the constants in the code's segment.
  const bool has_constants_apart = std::ranges::count(segments_, Elf64_Word{PF_R}, &Elf64_Phdr::p_flags) != 0;
  const auto for_each_piece = [&](std::uint64_t overlap, const auto& take) {
    for (const Elf64_Phdr& segment : segments_) {
      const std::uint64_t size = has_constants_apart && (segment.p_flags & PF_X) != 0 ? 0 : segment.p_filesz;
      for (std::uint64_t done = 0; done < size; done += kPiece) {
        take(read<char>(segment.p_offset + done, std::min(kPiece + overlap, size - done)));
      }
    }
  };

  // The paths in Rust's panic messages, and the mark that Go's linker leaves.
  bool is_marked = false;
  for_each_piece(kLongestMark, [&](const auto& piece) {
    for (const std::string_view mark : {"/rustc/", "library/core/src/", " Go buildinf:"}) {
      is_marked = is_marked || memmem(piece.data(), piece.size(), mark.data(), mark.size()) != nullptr;
    }
  });
  if (!is_marked) {
    return {};
  }

  std::string runs;
  std::size_t run_start = 0;
  for_each_piece(0, [&](const auto& piece) {
    for (const char byte : piece) {
      if (byte >= ' ' && byte <= '~' && runs.size() < kLargestTable) {
        runs += byte;
      } else if (runs.size() != run_start) {
        runs.resize(runs.size() - run_start < kShortestRun ? run_start : runs.size() + 1);
        run_start = runs.size();
      }
    }
  });
  return runs;
}

std::optional<Linkage> read_linkage(int file) {
  try {
    return ElfFile(file).linkage();
  } catch (const BadFile&) {
    return std::nullopt;
  }
}

std::optional<Linkage> read_linkage(const std::string& path) {
  return read_linkage(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)).get());
}

}  // namespace cheri_jni::elf
