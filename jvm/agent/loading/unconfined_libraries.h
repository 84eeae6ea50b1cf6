// A library that no pattern matches runs in the JVM. This keeps it from bringing in one that a pattern does match.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "libcheri-jni/binary/libraries/library_file.h"
#include "libcheri-jni/policy/configuration.h"

namespace cheri_jni::agent {

// From now on, dlopen fails for a matched library, for all who look it up.
void guard_dlopen();

// Comes before the JVM loads such a library. Throws SetupError if it depends on a matched one, however indirectly.
// Otherwise guards dlopen.
void check_unconfined_load(const std::string& path);

// The same for one that Java loads, which is also remembered.
void prepare_unconfined_load(const std::string& path, const LibraryNames& names);

// The libraries in the JVM that a sandboxed one links against, so that its sandbox needs copies. Logs each, since the
// two copies share no state. Throws SetupError.
std::vector<std::shared_ptr<const binary::LibraryFile>> unconfined_dependencies(const binary::LibraryFile& library);

// An annotation names `sandbox`. Logs it, once, if that library is in the JVM or comes into it later.
void warn_of_unconfined_copy(const std::string& sandbox);

}  // namespace cheri_jni::agent
