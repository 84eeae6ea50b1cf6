#include "libcheri-jni/system/core/file_opening.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "libcheri-jni/system/core/call_error.h"

namespace cheri_jni::system_calls {

Descriptor open_file(const PermittedOpening& opening) {
  Descriptor file(
      checked(open(opening->path.c_str(), opening->flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, opening->mode)));
  if ((opening->flags & O_NONBLOCK) == 0) {
    fcntl(file.get(), F_SETFL, opening->flags);
  }
  if (opening->overrides_jvm_mask) {
    fchmod(file.get(), opening->mode);  // It fails only where files have no mode of their own.
  }
  return file;
}

}  // namespace cheri_jni::system_calls
