// The last step of opening a file for a sandbox, after all checks.
#pragma once

#include <sys/types.h>

#include <string>

#include "libcheri-jni/support/descriptor.h"
#include "libcheri-jni/system/core/verified.h"

namespace cheri_jni::system_calls {

struct FileOpening {
  std::string path;  // From `alias_of`.
  int flags;
  mode_t mode = 0;
  bool overrides_jvm_mask = false;  // The new file gets all of `mode`, which the JVM's umask would cut.
};

class FileSystem;
using PermittedOpening = Verified<FileOpening, FileSystem>;

// Never waits for a device or a lease. Throws CallError.
[[nodiscard]] Descriptor open_file(const PermittedOpening& opening);

}  // namespace cheri_jni::system_calls
