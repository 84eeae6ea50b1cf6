#include "libcheri-jni/system/files/zone_files.h"

#include <fcntl.h>

#include <array>
#include <sstream>

#include "libcheri-jni/system/core/environment.h"
#include "libcheri-jni/system/files/grants.h"
#include "libcheri-jni/system/files/paths.h"

namespace cheri_jni::system_calls {
namespace {

// What does not exist is allowed, so that opening it fails as it would outside.
bool is_zone_file_or_absent(const std::string& path) {
  const Descriptor place = open_exactly(path, O_PATH);
  if (!place.is_open()) {
    return errno == ENOENT || errno == ENOTDIR;
  }
  const auto file = open_to_inspect(place);
  std::array<char, 4> magic{};
  return file != nullptr && read(file->get(), magic.data(), magic.size()) > 0 &&
         std::string_view(magic.data(), magic.size()) == "TZif";
}

bool is_locale_file(std::string_view name) {
  return name.starts_with("LC_") || name == "SYS_LC_MESSAGES" || name == "locale-archive";
}

void add_if_absolute(Grants& grants, const std::string& path) {
  if (path.starts_with('/')) {
    grants.add(path, Access::kRead);
  }
}

}  // namespace

bool is_zone_or_locale_file(const Policy& policy, const std::string& path) {
  Environment variables = environment_of(policy);
  Grants zones;
  const std::string& zone = variables["TZ"];
  for (const std::string& root : {std::string("/etc/localtime"), std::string("/usr/share/zoneinfo"), variables["TZDIR"],
                                  zone.substr(zone.starts_with(':') ? 1 : 0)}) {
    add_if_absolute(zones, root);
  }
  Grants locales;
  std::istringstream directories(variables["LOCPATH"]);
  for (std::string directory; std::getline(directories, directory, ':');) {
    add_if_absolute(locales, directory);
  }
  return (zones.covers(path, Access::kRead) && is_zone_file_or_absent(path)) ||
         (locales.covers(path, Access::kRead) && is_locale_file(name_of(path)));
}

}  // namespace cheri_jni::system_calls
