#include "libcheri-jni/policy/broad_directories.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "libcheri-jni/policy/path.h"

namespace cheri_jni::policy {

BroadDirectories::BroadDirectories(const std::vector<std::string>& applications) {
  for (const std::string& directory : applications) {
    innermost_.push_back(real_path(directory));
  }
  if (const char* home = std::getenv("HOME"); home != nullptr && home[0] == '/') {
    innermost_.push_back(real_path(home));
  }
}

bool BroadDirectories::contains(const std::string& directory) const {
  if (std::ranges::any_of(innermost_, [&](const std::string& inner) { return is_under(inner, directory); })) {
    return true;
  }
  struct stat status{};
  return stat(directory.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         (parent_path(directory) == "/" || (status.st_mode & S_ISVTX) != 0);
}

}  // namespace cheri_jni::policy
