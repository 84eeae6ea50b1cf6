// The symbol tables of loaded libraries. Safe in a signal handler.
#pragma once

#include <link.h>
#include <stddef.h>

struct symbols {
  const Elf64_Sym* entries;
  size_t count;
  const char* names;
};

struct symbols exported_symbols(const struct link_map* object);
