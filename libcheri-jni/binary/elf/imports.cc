#include "libcheri-jni/binary/elf/imports.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <span>

#include "libcheri-jni/arch/elf.h"
#include "libcheri-jni/support/setup_error.h"
#include "libcheri-jni/support/text.h"

namespace cheri_jni::elf {
namespace {

std::uintptr_t page_of(std::uintptr_t address) { return address - address % getpagesize(); }

// glibc has already turned the addresses in a loaded library's dynamic section into real ones.
std::uintptr_t dynamic_value(const link_map& library, Elf64_Sxword tag) {
  for (const Elf64_Dyn* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) {
      return entry->d_un.d_val;
    }
  }
  return 0;
}

// As the loader left this page of a library. It makes the part called RELRO read-only once it has relocated it.
int protection_of(std::uintptr_t address) {
  struct Search {
    std::uintptr_t page;
    int protection;
  } search{page_of(address), PROT_READ};
  const auto look_in = [](dl_phdr_info* object, std::size_t /*size*/, void* context) {
    auto& [page, protection] = *static_cast<Search*>(context);
    for (const Elf64_Phdr& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const std::uintptr_t start = object->dlpi_addr + segment.p_vaddr;
      const std::uintptr_t end = start + segment.p_memsz;
      if (segment.p_type == PT_GNU_RELRO && page >= page_of(start) && page < page_of(end)) {
        protection = PROT_READ;
        return 1;
      }
      if (segment.p_type == PT_LOAD && page >= page_of(start) && page < end) {
        protection |=
            ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) | ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
      }
    }
    return 0;
  };
  dl_iterate_phdr(look_in, &search);
  return search.protection;
}

void overwrite(std::uintptr_t address, std::uintptr_t value) {
  const int usual = protection_of(address);
  const auto protect = [&](int protection) {
    if (mprotect(reinterpret_cast<void*>(page_of(address)), getpagesize(), protection) != 0) {
      throw SetupError(text("cannot change a library's symbols: ", error_text(errno)));
    }
  };
  protect(usual | PROT_WRITE);
  *reinterpret_cast<std::uintptr_t*>(address) = value;
  protect(usual);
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
      if (arch::is_import_relocation(ELF64_R_TYPE(relocation.r_info)) &&
          symbol == names + symbols[ELF64_R_SYM(relocation.r_info)].st_name) {
        overwrite(map->l_addr + relocation.r_offset, reinterpret_cast<std::uintptr_t>(replacement));
        found = true;
      }
    }
  }
  return found;
}

void redirect_export(void* function, void* replacement) {
  // The function has one symbol for each of its versions. A symbol that has been changed is not found again.
  Dl_info found{};
  Elf64_Sym* symbol = nullptr;
  while (dladdr1(function, &found, reinterpret_cast<void**>(&symbol), RTLD_DL_SYMENT) != 0 &&
         found.dli_saddr == function) {
    const auto distance = reinterpret_cast<std::uintptr_t>(replacement) - reinterpret_cast<std::uintptr_t>(function);
    overwrite(reinterpret_cast<std::uintptr_t>(&symbol->st_value), symbol->st_value + distance);
  }
}

}  // namespace cheri_jni::elf
