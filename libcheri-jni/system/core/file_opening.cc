#include "libcheri-jni/system/core/file_opening.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libcheri-jni/system/core/call_error.h"

namespace cheri_jni::system_calls {

// Not through the C library: ThreadSanitizer takes a number to mean the same file on every thread.
int open_file(const PermittedOpening& opening) {
  const auto file =
      static_cast<int>(checked(syscall(SYS_openat, AT_FDCWD, opening->path.c_str(), opening->flags, opening->mode)));
  if (opening->overrides_jvm_mask) {
    fchmod(file, opening->mode);  // It fails only where files have no mode of their own.
  }
  return file;
}

}  // namespace cheri_jni::system_calls
