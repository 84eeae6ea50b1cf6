#include "jvm/agent/imports.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstdint>
#include <span>

#include "libcheri-jni/fault.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::agent {
namespace {

constexpr std::uintptr_t kImportPageSize = 4096;

std::uintptr_t page_of(std::uintptr_t address) { return address & ~(kImportPageSize - 1); }

// glibc has already turned the addresses in a loaded library's dynamic section into real ones.
std::uintptr_t dynamic_value(const link_map& library, Elf64_Sxword tag) {
  for (const Elf64_Dyn* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) {
      return entry->d_un.d_val;
    }
  }
  return 0;
}

// Whether the loader made this page read-only once it had relocated it.
bool is_sealed(std::uintptr_t page) {
  const auto search = [](dl_phdr_info* object, std::size_t /*size*/, void* wanted) {
    const std::uintptr_t address = *static_cast<std::uintptr_t*>(wanted);
    for (const Elf64_Phdr& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const std::uintptr_t start = object->dlpi_addr + segment.p_vaddr;
      if (segment.p_type == PT_GNU_RELRO && address >= page_of(start) && address < page_of(start + segment.p_memsz)) {
        return 1;
      }
    }
    return 0;
  };
  return dl_iterate_phdr(search, &page) != 0;
}

void overwrite_import(std::uintptr_t slot, void* replacement) {
  const bool sealed = is_sealed(page_of(slot));
  const auto protect = [&](int protection) {
    if (sealed && mprotect(reinterpret_cast<void*>(page_of(slot)), kImportPageSize, protection) != 0) {
      throw SetupError(text("cannot change a library's imports: ", error_text(errno)));
    }
  };
  protect(PROT_READ | PROT_WRITE);
  *reinterpret_cast<void**>(slot) = replacement;
  protect(PROT_READ);
}

}  // namespace

bool redirect_import(void* library, std::string_view symbol, void* replacement) {
  link_map* map = nullptr;
  if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) {
    throw SetupError(text("cannot read a library's imports: ", dlerror()));
  }
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(dynamic_value(*map, DT_SYMTAB));
  const auto* names = reinterpret_cast<const char*>(dynamic_value(*map, DT_STRTAB));
  bool found = false;
  for (const auto& [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    for (const Elf64_Rela& relocation : std::span(reinterpret_cast<const Elf64_Rela*>(dynamic_value(*map, table)),
                                                  dynamic_value(*map, size) / sizeof(Elf64_Rela))) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) &&
          symbol == names + symbols[ELF64_R_SYM(relocation.r_info)].st_name) {
        overwrite_import(map->l_addr + relocation.r_offset, replacement);
        found = true;
      }
    }
  }
  return found;
}

}  // namespace cheri_jni::agent
