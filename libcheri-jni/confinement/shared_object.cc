#include "libcheri-jni/confinement/shared_object.h"

#include <elf.h>
#include <linux/limits.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace cheri_jni::confinement {
namespace {

constexpr std::size_t kMostTableEntries = 512;

// As many of `count` entries as the file holds.
template <typename Entry>
std::vector<Entry> read_entries(int file, std::uint64_t offset, std::size_t count) {
  std::vector<Entry> entries(count);
  const ssize_t size = pread(file, entries.data(), count * sizeof(Entry), static_cast<off_t>(offset));
  entries.resize(std::max<ssize_t>(size, 0) / sizeof(Entry));
  return entries;
}

std::string read_name(int file, std::uint64_t offset) {
  const auto bytes = read_entries<char>(file, offset, PATH_MAX);
  return {bytes.begin(), std::find(bytes.begin(), bytes.end(), '\0')};
}

std::vector<Elf64_Dyn> read_dynamic_table(int file, const std::vector<Elf64_Phdr>& segments) {
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_DYNAMIC) {
      auto table = read_entries<Elf64_Dyn>(file, segment.p_offset, kMostTableEntries);
      table.erase(std::find_if(table.begin(), table.end(), [](const auto& entry) { return entry.d_tag == DT_NULL; }),
                  table.end());
      return table;
    }
  }
  return {};
}

std::optional<std::uint64_t> find_strings(const std::vector<Elf64_Dyn>& table,
                                          const std::vector<Elf64_Phdr>& segments) {
  const auto strings = std::find_if(table.begin(), table.end(), [](auto& entry) { return entry.d_tag == DT_STRTAB; });
  for (const Elf64_Phdr& segment : segments) {
    if (strings != table.end() && segment.p_type == PT_LOAD &&
        strings->d_un.d_ptr - segment.p_vaddr < segment.p_filesz) {
      return strings->d_un.d_ptr - segment.p_vaddr + segment.p_offset;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<SharedObject> read_shared_object(int file) {
  const auto header = read_entries<Elf64_Ehdr>(file, 0, 1);
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0 ||
      header[0].e_ident[EI_CLASS] != ELFCLASS64 || header[0].e_type != ET_DYN) {
    return std::nullopt;
  }
  const auto segments =
      read_entries<Elf64_Phdr>(file, header[0].e_phoff, std::min<std::size_t>(header[0].e_phnum, kMostTableEntries));
  const auto table = read_dynamic_table(file, segments);
  const auto strings = find_strings(table, segments);
  if (!strings) {
    return std::nullopt;
  }
  SharedObject object;
  for (const Elf64_Dyn& entry : table) {
    if (entry.d_tag == DT_SONAME) {
      object.name = read_name(file, *strings + entry.d_un.d_val);
    } else if (entry.d_tag == DT_NEEDED) {
      object.needed.push_back(read_name(file, *strings + entry.d_un.d_val));
    } else if (entry.d_tag == DT_RPATH || entry.d_tag == DT_RUNPATH) {
      object.search_paths.push_back(read_name(file, *strings + entry.d_un.d_val));
    }
  }
  return object;
}

}  // namespace cheri_jni::confinement
