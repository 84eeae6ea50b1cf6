// The last step of opening a file for a sandbox, after all checks.
#pragma once

#include <sys/types.h>

#include <string>

#include "libcheri-jni/system/core/verified.h"

namespace cheri_jni::system_calls {

// Any thread of the JVM can carry it out, even one with a descriptor table of its own.
struct FileOpening {
  std::string path;  // From `alias_for_any_thread`.
  int flags;
  mode_t mode = 0;
  bool overrides_jvm_mask = false;  // The new file gets all of `mode`, which the JVM's umask would cut.
};

class FileSystem;
using PermittedOpening = Verified<FileOpening, FileSystem>;

// Gives a descriptor in the calling thread's table, or throws CallError.
[[nodiscard]] int open_file(const PermittedOpening& opening);

}  // namespace cheri_jni::system_calls
