#include "sandbox-classes/binary-guest/trace.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include "sandbox-classes/binary-guest/runtime.h"
#include "sandbox-classes/binary-guest/symbols.h"
#include "sandbox-classes/binary-guest/x86_64/context.h"

// GCC's demangler, in the form that does not allocate.
int __gcclibcxx_demangle_callback(const char* name, void (*append)(const char*, size_t, void*), void* to);

const struct link_map* traced_library;

static const char* find_symbol(struct symbols symbols, uint64_t offset) {
  for (size_t i = 0; i < symbols.count; ++i) {
    const Elf64_Sym* symbol = &symbols.entries[i];
    if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && offset - symbol->st_value < symbol->st_size) {
      return symbols.names + symbol->st_name;
    }
  }
  return NULL;
}

static struct symbols file_symbols(void) {
  static const char* file;
  static uint64_t size;
  if (file == NULL) {
    size = (uint64_t)RAW_SYSCALL(SYS_lseek, library_descriptor, 0, SEEK_END);
    const long mapped = RAW_SYSCALL(SYS_mmap, NULL, size, PROT_READ, MAP_PRIVATE, library_descriptor, 0);
    if (mapped < 0) {
      return (struct symbols){0};
    }
    file = (const char*)mapped;
  }
  const Elf64_Ehdr* header = (const Elf64_Ehdr*)file;
  const Elf64_Shdr* sections = (const Elf64_Shdr*)(file + header->e_shoff);
  for (size_t i = 0; i < header->e_shnum && header->e_shoff + (i + 1) * sizeof *sections <= size; ++i) {
    if (sections[i].sh_type == SHT_SYMTAB) {
      return (struct symbols){(const Elf64_Sym*)(file + sections[i].sh_offset), sections[i].sh_size / sizeof(Elf64_Sym),
                              file + sections[sections[i].sh_link].sh_offset};
    }
  }
  return (struct symbols){0};
}

struct text {
  char* next;
  size_t left;
};

static void append(const char* piece, size_t size, void* to) {
  struct text* text = to;
  size = size < text->left ? size : text->left;
  memcpy(text->next, piece, size);
  text->next += size;
  text->left -= size;
  *text->next = '\0';
}

static void demangle(const char* name, char* to, size_t size) {
  struct text text = {to, size - 1};
  // The demangler's stack grows with the name.
  if (strncmp(name, "_Z", 2) != 0 || strlen(name) > 400 || __gcclibcxx_demangle_callback(name, append, &text) != 0) {
    snprintf(to, size, "%s", name);
  }
}

static void add_frame(struct cheri_jni_trace* trace, uint64_t address) {
  struct dl_find_object found;
  struct cheri_jni_frame* frame = &trace->frames[trace->depth];
  if (_dl_find_object((void*)address, &found) != 0) {
    frame->function[0] = '\0';
    snprintf(frame->place, sizeof frame->place, "0x%lx", address);
  } else if ((uint64_t)raw_syscall - (uint64_t)found.dlfo_map_start <
             (uint64_t)found.dlfo_map_end - (uint64_t)found.dlfo_map_start) {
    return;
  } else {
    const struct link_map* object = found.dlfo_link_map;
    const uint64_t offset = address - object->l_addr;
    const char* name = find_symbol(exported_symbols(object), offset);
    name = name == NULL && object == traced_library ? find_symbol(file_symbols(), offset) : name;
    demangle(name != NULL ? name : "", frame->function, sizeof frame->function);
    snprintf(frame->place, sizeof frame->place, "%.76s+0x%lx", basename(object->l_name), offset);
  }
  ++trace->depth;
}

struct walk {
  struct cheri_jni_trace* trace;
  uint64_t first;  // Frames before this address are the signal handler's. Zero once it is found.
};

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context* frame, void* raw_walk) {
  struct walk* walk = raw_walk;
  int is_exact = 0;
  const uint64_t address = _Unwind_GetIPInfo(frame, &is_exact);
  if (walk->first != 0 && walk->first != address) {
    return _URC_NO_REASON;
  }
  walk->first = 0;
  // Java's frames come next.
  if (address == 0 || address == (uint64_t)invoke_return || walk->trace->depth >= CHERI_JNI_TRACE_DEPTH) {
    return _URC_END_OF_STACK;
  }
  add_frame(walk->trace, is_exact != 0 ? address : address - 1);
  return _URC_NO_REASON;
}

void record_trace(struct cheri_jni_trace* trace, ucontext_t* context) {
  trace->depth = 0;
  struct walk walk = {trace, 0};
  if (context != NULL) {
    struct dl_find_object found;
    // After a call through a bad pointer there is nothing to unwind by, but the caller is on top of the stack.
    if (_dl_find_object((void*)instruction_pointer(context), &found) != 0) {
      add_frame(trace, instruction_pointer(context));
      step_out_of_call(context);
    }
    walk.first = instruction_pointer(context);
  }
  _Unwind_Backtrace(visit_frame, &walk);
}
