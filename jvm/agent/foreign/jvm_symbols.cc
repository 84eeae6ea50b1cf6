#include "jvm/agent/foreign/jvm_symbols.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>

#include <mutex>
#include <shared_mutex>
#include <unordered_map>

namespace cheri_jni::agent {
namespace {

std::shared_mutex symbols_mutex;
[[clang::no_destroy]] std::unordered_map<Word, std::string> jvm_symbols;

}  // namespace

void note_jvm_symbol(const char* name, const void* address) {
  const bool is_c_librarys = find_in_c_library(name) == address;
  const std::lock_guard lock(symbols_mutex);
  jvm_symbols[reinterpret_cast<Word>(address)] = is_c_librarys ? name : "";
}

std::optional<std::string> jvm_symbol_at(Word address) {
  const std::shared_lock lock(symbols_mutex);
  const auto found = jvm_symbols.find(address);
  return found == jvm_symbols.end() ? std::nullopt : std::optional(found->second);
}

void* find_in_c_library(const char* name) {
  for (const char* part : {LIBC_SO, LIBM_SO, LIBDL_SO, LIBPTHREAD_SO}) {
    void* library = dlopen(part, RTLD_LAZY | RTLD_NOLOAD);  // None of these is ever unloaded.
    if (void* address = library != nullptr ? dlsym(library, name) : nullptr) {
      return address;
    }
    dlerror();
  }
  return nullptr;
}

std::string c_library_path() {
  link_map* library = nullptr;
  return dlinfo(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD), RTLD_DI_LINKMAP, &library) == 0 ? library->l_name : LIBC_SO;
}

}  // namespace cheri_jni::agent
