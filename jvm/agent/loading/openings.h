// The handles that the JDK has for sandboxed libraries, from System.load and from the foreign-function API.
#pragma once

#include <jni.h>
#include <sys/stat.h>

#include <memory>
#include <string>

#include "jvm/agent/loading/foreign_lookups.h"
#include "jvm/agent/loading/library_groups.h"

namespace cheri_jni::agent {

// One opening of a sandboxed library.
struct Opening {
  std::shared_ptr<SandboxedLibrary> library;
  std::string path;
  struct stat file{};      // As it was then.
  GlobalReference loader;  // Weak. None for the system's.
  bool is_foreign;         // By libraryLookup, and not System.load.
  bool is_closed = false;  // Then it stays, so that the next opening has the same sandbox and region.
  ForeignSymbols symbols;
};

// While the JDK is loading `path` for `owner`. Gives a handle, which also serves as the address of each of the
// library's functions. As with dlopen, a library that is open in either way is not loaded again. Runs none of its code.
// Otherwise as place_library.
void* open_in_sandbox(JNIEnv* env, Domain& domain, jclass owner, const std::string& name, const std::string& path,
                      bool is_matched);

// Null for any other handle.
std::shared_ptr<Opening> opening_of(void* handle);

// Logs what goes wrong.
void close_opening(JNIEnv* env, void* handle) noexcept;

}  // namespace cheri_jni::agent
