#include "libcheri-jni/system/core/file_opening.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "libcheri-jni/system/core/caller.h"

namespace cheri_jni::system_calls {

// Not through the C library: ThreadSanitizer takes a number to mean the same file on every thread.
int FileOpening::perform() const {
  const auto file = static_cast<int>(checked(syscall(SYS_openat, AT_FDCWD, path.c_str(), flags, mode)));
  if (overrides_jvm_mask) {
    fchmod(file, mode);  // It fails only where files have no mode of their own.
  }
  return file;
}

}  // namespace cheri_jni::system_calls
