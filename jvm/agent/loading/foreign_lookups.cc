#include "jvm/agent/loading/foreign_lookups.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "jvm/agent/foreign/foreign_sandboxes.h"
#include "jvm/agent/foreign/jvm_symbols.h"
#include "jvm/agent/half/halves.h"
#include "jvm/agent/loading/sandbox_loader.h"
#include "jvm/jdk/foreign.h"
#include "jvm/jdk/introspection.h"
#include "libcheri-jni/binary/libraries/search_path.h"

namespace cheri_jni::agent {

std::string find_library_file(const Domain& domain, const std::string& name) {
  if (name.empty() || name.find('/') != std::string::npos) {
    return name;
  }
  if (name.ends_with(".sandbox")) {
    const std::string found = find_on_search_path(domain, std::filesystem::path(name).stem()).value_or("");
    return found.ends_with(".sandbox") ? found : name;
  }
  const char* variable = std::getenv("LD_LIBRARY_PATH");
  std::vector<std::string> directories = binary::split_search_path(variable == nullptr ? "" : variable, "");
  std::ranges::copy(binary::system_library_directories(), std::back_inserter(directories));
  for (const std::string& directory : directories) {
    if (std::string path = text(directory, '/', name); elf::read_linkage(path)) {
      return path;
    }
  }
  return name;
}

// With the C library, Java could load and run any code. The JDK has it for the default look-up, unasked.
void* admit_jvm_symbol(JNIEnv* env, jmethodID caller, const char* name, void* address) {
  if (address == nullptr) {
    return nullptr;
  }
  const LocalReference type(env, jdk::declaring_class(caller));
  if (find_in_c_library(name) == address && is_outside_jdk(env, type.as_class()) &&
      !domain_of_class(env, type.as_class())->configuration->may_load_unsandboxed(c_library_path(), {})) {
    return nullptr;
  }
  note_jvm_symbol(name, address);
  return address;
}

bool ForeignSymbols::find(JNIEnv* env, const SandboxedLibrary& library, const std::string& name) {
  const Word known = (std::lock_guard(mutex_), pointers_[name]);
  const Word pointer = find_foreign_symbol(
      env, *library.sandbox, library.joined_as.empty() ? name : text(library.joined_as, '/', name), known);
  const std::lock_guard lock(mutex_);
  pointers_[name] = pointer;
  return pointer != 0;
}

bool may_have_symbol(JNIEnv* env, jmethodID caller, const SandboxedLibrary& library, const char* name) {
  if (library.file.expired()) {
    return library.exports(kForeignRuntime);
  }
  return library.exports(name) ||
         (jdk::has_foreign_api() && find_in_c_library(name) == nullptr && is_in_half_of(env, caller, *library.sandbox));
}

}  // namespace cheri_jni::agent
