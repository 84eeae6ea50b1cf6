#include "libcheri-jni/system/baseline.h"

namespace cheri_jni::system_calls {

bool Baseline::allows(const std::string& path, Access access) {
  return path == "/dev/null" ||
         (access <= Access::kRead && (path == "/dev/zero" || path == "/dev/random" || path == "/dev/urandom"));
}

}  // namespace cheri_jni::system_calls
