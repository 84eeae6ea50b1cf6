#include "libcheri-jni/system/files/baseline.h"

#include <charconv>

#include "libcheri-jni/system/files/paths.h"

namespace cheri_jni::system_calls {

bool Baseline::allows(const std::string& path, Access access) {
  return path == "/dev/null" ||
         (access <= Access::kRead && (path == "/dev/zero" || path == "/dev/random" || path == "/dev/urandom"));
}

std::optional<GuestInteger<int>> Baseline::descriptor_at(const std::string& path) {
  if (parent_of(path) != "/proc/self/fd" && parent_of(path) != "/proc/thread-self/fd") {
    return std::nullopt;
  }
  const std::string_view name = name_of(path);
  int number = 0;
  const auto [end, error] = std::from_chars(name.begin(), name.end(), number);
  return error == std::errc() && end == name.end() ? std::optional(GuestInteger<int>(number)) : std::nullopt;
}

}  // namespace cheri_jni::system_calls
