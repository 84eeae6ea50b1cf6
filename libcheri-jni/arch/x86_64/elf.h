// What the x86-64 ABI fixes about ELF files and their loader.
#pragma once

#include <elf.h>

#include <cstdint>

namespace cheri_jni::arch {

constexpr std::uint16_t kElfMachine = EM_X86_64;
constexpr const char* kElfMachineName = "x86-64";
constexpr const char* kDynamicLoader = "/lib64/ld-linux-x86-64.so.2";

// Whether a relocation of this type stores the address of an imported symbol.
constexpr bool is_import_relocation(std::uint32_t type) {
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
}

}  // namespace cheri_jni::arch
