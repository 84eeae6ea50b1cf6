// What a shared library says about the libraries that it needs.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace cheri_jni::confinement {

struct SharedObject {
  std::string name;  // DT_SONAME, or empty.
  std::vector<std::string> needed;
  std::vector<std::string> search_paths;  // DT_RPATH and DT_RUNPATH, as they are written.
};

// Nothing if the file is not a 64-bit shared object. It may be hostile, and is never mapped.
std::optional<SharedObject> read_shared_object(int file);

}  // namespace cheri_jni::confinement
