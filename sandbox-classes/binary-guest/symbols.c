#include "sandbox-classes/binary-guest/symbols.h"

// The table's size is not recorded, but linkers put one of the other tables straight after it.
struct symbols exported_symbols(const struct link_map* object) {
  struct symbols symbols = {0};
  for (const Elf64_Dyn* entry = object->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_SYMTAB && entry->d_un.d_ptr >= object->l_addr) {
      symbols.entries = (const Elf64_Sym*)entry->d_un.d_ptr;
    } else if (entry->d_tag == DT_STRTAB) {
      symbols.names = (const char*)entry->d_un.d_ptr;
    }
  }
  uint64_t end = (uint64_t)symbols.names;
  for (const Elf64_Dyn* entry = object->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if ((entry->d_tag == DT_VERSYM || entry->d_tag == DT_GNU_HASH || entry->d_tag == DT_HASH) &&
        entry->d_un.d_ptr > (uint64_t)symbols.entries && entry->d_un.d_ptr < end) {
      end = entry->d_un.d_ptr;
    }
  }
  if (symbols.entries != NULL && end > (uint64_t)symbols.entries) {
    symbols.count = (end - (uint64_t)symbols.entries) / sizeof(Elf64_Sym);
  }
  return symbols;
}
