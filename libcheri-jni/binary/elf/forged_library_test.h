// The least that passes for a shared library, with every field open to a test.
#pragma once

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "libcheri-jni/arch/elf.h"

namespace cheri_jni::elf {

struct ForgedLibrary {
  // Each entry of the dynamic table names a string. The library exports "exported", and imports "imported".
  explicit ForgedLibrary(const std::vector<std::pair<int, std::string>>& entries = {}) {
    std::ranges::copy(std::to_array<unsigned char>({ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB}),
                      image.header.e_ident);
    image.header.e_type = ET_DYN;
    image.header.e_machine = arch::kElfMachine;
    image.header.e_phoff = offsetof(Image, segments);
    image.header.e_phnum = image.segments.size();
    image.symbols[1] = {add_string("exported"), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, 1, 0, 0};
    image.symbols[2] = {add_string("imported"), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, SHN_UNDEF, 0, 0};
    for (std::size_t i = 0; i < entries.size(); ++i) {
      image.table.at(i + 4) = {entries[i].first, {add_string(entries[i].second)}};
    }
    image.table[0] = {DT_STRTAB, {sizeof image}};
    image.table[1] = {DT_STRSZ, {strings.size()}};
    image.table[2] = {DT_SYMTAB, {offsetof(Image, symbols)}};
    image.table[3] = {DT_HASH, {offsetof(Image, hash)}};
    image.segments[0] = {PT_LOAD, 0, 0, 0, 0, sizeof image + strings.size(), 0, 0};
    image.segments[1] = {PT_DYNAMIC, 0, offsetof(Image, table), offsetof(Image, table), 0, sizeof image.table, 0, 0};
  }

  Elf64_Word add_string(const std::string& string) {
    strings += string + '\0';
    return strings.size() - string.size() - 1;
  }

  [[nodiscard]] std::string bytes() const {
    return std::string(reinterpret_cast<const char*>(&image), sizeof image) + strings;
  }

  struct Image {
    Elf64_Ehdr header{};
    std::array<Elf64_Phdr, 4> segments{};
    std::array<Elf64_Dyn, 520> table{};
    std::array<Elf64_Sym, 3> symbols{};
    std::array<Elf64_Word, 2> hash = {0, 3};  // The counts of buckets and of symbols.
  } image;
  std::string strings = std::string(1, '\0');
};

}  // namespace cheri_jni::elf
